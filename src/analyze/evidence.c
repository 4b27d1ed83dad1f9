/* evidence.c: builds the parts of findings. Nothing that it builds points into a process. */
#include "analyze/evidence.h"

#include "analyze/locations.h"
#include "analyze/locks.h"
#include "analyze/stacks.h"
#include "analyze/threads.h"

/* A longer list would help no reader, and every finding would pay for it. */
enum { HELD_LOCKS_LISTED = 512 };

const struct thread_info *evidence_thread(struct process *process, struct thread *thread) {
    struct thread_info *child = NULL;
    for (struct thread *next = thread; next; next = next->creator) {
        bool known = next->info;
        if (!known) {
            next->info = g_new(struct thread_info, 1);
            *next->info = (struct thread_info){process->number, next->id, g_strdup(next->name),
                                               NULL, stacks_resolve(process, next->created_at)};
            g_ptr_array_add(process->run->thread_infos, next->info);
        }
        if (child)
            child->creator = next->info;
        if (known)
            break;
        child = next->info;
    }
    return thread ? thread->info : NULL;
}

static void clear_event(void *data) {
    struct finding_event *event = data;
    g_clear_pointer(&event->held, g_array_unref);
}

struct finding_event *evidence_add(struct process *process, struct finding *finding,
                                   struct thread *thread, const char *action, uint32_t stack) {
    if (!finding->events) {
        finding->found_at = process->run->evidence_at = event_number(process);
        finding->events = g_array_new(FALSE, FALSE, sizeof(struct finding_event));
        g_array_set_clear_func(finding->events, clear_event);
    }
    struct finding_event event = {.thread = evidence_thread(process, thread),
                                  .action = action,
                                  .stack = stacks_resolve(process, stack)};
    g_array_append_val(finding->events, event);
    return &g_array_index(finding->events, struct finding_event, finding->events->len - 1);
}

struct finding_event *evidence_add_call(struct process *process, struct finding *finding,
                                        struct thread *thread, const char *action,
                                        struct blocking call) {
    struct finding_event *event = evidence_add(process, finding, thread, action, call.stack);
    event->held = evidence_held(process, thread, UINT64_MAX);
    event->object_flags = call.flags & (OBJECT_TYPE_MASK | SYNC_READER);
    if (object_type_of(call.flags) == OBJECT_THREAD)
        event->target = evidence_thread(process, thread_find(process, call.object));
    else
        event->object = locations_describe(process, call.object, 0, UINT64_MAX);
    return event;
}

void evidence_add_blocked(struct process *process, struct finding *finding, struct thread *thread) {
    struct blocking call = thread->blocking;
    const char *action = object_type_of(call.flags) == OBJECT_THREAD ? "join" : "wait";
    if (!is_lock_type(call.flags)) {
        evidence_add_call(process, finding, thread, action, call);
        return;
    }
    const struct lock *lock = lock_find(process, call.object);
    const struct hold *hold = lock ? LIST_FIRST(&lock->holds) : NULL;
    evidence_add_call(process, finding, thread, "lock", call)->target =
        evidence_thread(process, hold ? hold->thread : NULL);
}

void evidence_add_hold(struct process *process, struct finding *finding, const struct hold *hold) {
    struct finding_event *event = evidence_add(process, finding, hold->thread, "lock", hold->stack);
    event->object = locations_describe(process, hold->lock->address, 0, UINT64_MAX);
    event->object_flags = hold->flags;
    event->held = evidence_held(process, hold->thread, hold->since - 1);
}

static int compare_since(const void *left, const void *right) {
    uint64_t first = ((const struct past_hold *)left)->since;
    uint64_t second = ((const struct past_hold *)right)->since;
    return (first > second) - (first < second);
}

GArray *evidence_held(struct process *process, const struct thread *thread, uint64_t time) {
    const struct history *released = &thread->released;
    size_t size = sizeof(struct past_hold);
    if (time < released->horizon)
        return NULL;
    g_autoptr(GArray) holds = g_array_new(FALSE, FALSE, size);
    const struct hold *hold;
    TAILQ_FOREACH(hold, &thread->holds, of_thread) {
        if (hold->since > time || holds->len == HELD_LOCKS_LISTED)
            break;
        struct past_hold current = {0, hold->since, hold->lock->address, hold->stack, hold->flags};
        g_array_append_val(holds, current);
    }
    for (uint32_t i = history_search(released, size, time); i < released->count; i++) {
        const struct past_hold *past = history_at(released, size, i);
        if (past->since <= time)
            g_array_append_vals(holds, past, 1);
    }
    g_array_sort(holds, compare_since);

    GArray *held = g_array_new(FALSE, FALSE, sizeof(struct held_lock));
    for (guint i = 0; i < MIN(holds->len, HELD_LOCKS_LISTED); i++) {
        const struct past_hold *past = &g_array_index(holds, struct past_hold, i);
        struct held_lock lock = {locations_describe(process, past->address, 0, UINT64_MAX),
                                 past->flags, stacks_resolve(process, past->stack)};
        g_array_append_val(held, lock);
    }
    return held;
}
