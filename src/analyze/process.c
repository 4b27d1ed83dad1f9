/* process.c: hands each event of one process to the part that understands it. */
#include "analyze/process.h"

#include "analyze/atomicity.h"
#include "analyze/channels.h"
#include "analyze/flags.h"
#include "analyze/locations.h"
#include "analyze/lock_order.h"
#include "analyze/misuse.h"
#include "analyze/predict.h"
#include "analyze/races.h"
#include "analyze/requests.h"
#include "analyze/stacks.h"
#include "analyze/threads.h"
#include "analyze/wrapped.h"

struct process *analyzed_process_new(struct analyzed_run *run, uint32_t number, bool forked) {
    struct process *process = g_new(struct process, 1);
    *process = (struct process){.run = run, .number = number, .forked = forked};
    threads_init(process);
    stacks_init(process);
    flags_init(process);
    if (run->predicts)
        predict_init(process);
    return process;
}

void analyzed_process_free(struct process *process) {
    lock_order_clear(process);
    misuse_clear(process);
    flags_clear(process);
    locations_clear(process);
    stacks_clear(process);
    predict_clear(process);
    atomicity_clear(process);
    requests_clear(process);
    wrapped_clear(process);
    channels_clear(process);
    locks_clear(process);
    threads_clear(process);
    pool_clear(&process->forest.nodes);
    g_free(process);
}

/* An event whose flags are an enum object_type and enum sync_flag bits. */
static void on_sync(struct process *process, struct thread *thread, const struct event *event) {
    bool is_lock = is_lock_type(event->flags);
    if (event->flags & SYNC_FRESH) {
        if (is_lock)
            locks_forget(process, event->object);
        else
            channels_forget(process, event->object, object_type_of(event->flags));
    }
    switch (event->kind) {
    case EV_INIT:
        misuse_forget(process, event->object);
        (is_lock ? locks_on_init : channels_on_init)(process, thread, event);
        break;
    case EV_DESTROY:
        (is_lock ? locks_on_destroy : channels_on_destroy)(process, thread, event);
        break;
    case EV_LOCK:
        locks_on_lock(process, thread, event);
        break;
    case EV_UNLOCK:
        locks_on_unlock(process, thread, event);
        break;
    case EV_BLOCK:
        thread_block(thread, event, event->flags);
        if (!event->stack && thread->waits_in)
            thread->blocking.stack = thread->wait_stack;
        break;
    case EV_COND_WAIT:
        thread->waited_at = thread->clock.time;
        channels_on_wait(process, thread, event);
        break;
    case EV_COND_WAKE:
        channels_on_wake(process, thread, event);
        break;
    case EV_COND_SIGNAL:
        channels_on_signal(process, thread, event);
        locks_on_signal(process, thread);
        break;
    case EV_BARRIER_ARRIVE:
        channels_on_arrive(process, thread, event);
        break;
    case EV_BARRIER_LEAVE:
        channels_on_leave(process, thread, event);
        break;
    case EV_RELEASE:
        channels_on_release(process, thread, event);
        break;
    case EV_ACQUIRE:
        channels_on_acquire(process, thread, event);
        break;
    default: /* EV_GIVE_UP only ends a wait */
        break;
    }
}

static void on_ordered(struct process *process, struct thread *thread, const struct event *event) {
    if (event->kind == EV_ATOMIC)
        channels_on_atomic(process, thread, event);
    else if (event->kind == EV_WRAPPED)
        wrapped_on_event(process, thread, event);
    else if (event->kind >= EV_REQUEST_BEGIN && event->kind <= EV_USER_ACTION)
        requests_on_event(process, thread, event);
    else if (event->kind >= EV_INIT)
        on_sync(process, thread, event);
    else
        threads_on_event(process, thread, event);
}

static void on_unordered(struct process *process, struct thread *thread,
                         const struct event *event) {
    switch (event->kind) {
    case EV_HANDOVER:
        races_on_handover(process, thread, event);
        break;
    case EV_ALLOC:
    case EV_THREAD_REGION:
        locations_on_extent(process, event);
        break;
    case EV_OBJECT_NAME:
        locations_on_name(process, event);
        break;
    case EV_MISUSE:
        misuse_on_event(process, thread, event);
        break;
    case EV_GUARDED:
        atomicity_on_access(process, thread, event);
        break;
    case EV_MARK_TIME:
        thread->mark_time = event->object;
        thread->mark_detail = event->arg;
        break;
    case EV_BENIGN:
        locations_on_benign(process, event);
        break;
    default: /* EV_FATAL_SIGNAL: the program's own failure is no finding */
        break;
    }
}

/* Brings the event's thread up to it. NULL if that makes no sense. */
static inline struct thread *advance(struct process *process, const struct event *event,
                                     bool ordered) {
    struct thread *thread = process->latest_thread;
    if (G_UNLIKELY(!thread || thread->id != event->thread)) {
        thread = thread_get(process, event->thread);
        /* A joined thread's slot may have a new owner. */
        process->latest_thread = thread = thread->joined ? NULL : thread;
    }
    if (G_UNLIKELY(!thread || (event->position | thread->base) >= POSITION_LIMIT)) {
        note_damage(process->run);
        return NULL;
    }
    thread->clock.time = MAX(thread->clock.time, access_time(thread, event->position) + ordered);
    if (ordered) {
        thread->synchronised_at = thread->clock.time;
        thread->blocking.active = false;
    }
    return thread;
}

void analyzed_process_consume(struct process *process, const struct event *event) {
    uint8_t traits = event_info(event->kind)->traits;
    if (traits & TRAIT_DEFINITION) {
        (event->kind == EV_FRAME ? stacks_on_frame : stacks_on_module)(process, event);
        return;
    }
    bool ordered = traits & TRAIT_ORDERED;
    struct thread *thread = advance(process, event, ordered);
    if (!thread)
        return;
    (ordered ? on_ordered : on_unordered)(process, thread, event);
    if (process->logs_steps && (ordered || event->kind == EV_HANDOVER))
        predict_on_event(process, thread, event);
}

static inline bool is_common(const struct event *event) {
    if (event->kind == EV_LOCK || event->kind == EV_UNLOCK)
        return !(event->flags & SYNC_FRESH);
    return event->kind == EV_ATOMIC || event->kind == EV_HANDOVER || event->kind == EV_ALLOC;
}

size_t analyzed_process_consume_common(struct process *process, const struct event *events,
                                       size_t count) {
    uint64_t *number = &process->run->analysis.events;
    const struct event *event = events;
    for (; event < events + count && event->process == process->number && is_common(event);
         event++) {
        ++*number;
        bool ordered = event->kind <= EV_ATOMIC;
        struct thread *thread = advance(process, event, ordered);
        if (!thread)
            continue;
        if (event->kind == EV_LOCK)
            locks_on_lock(process, thread, event);
        else if (event->kind == EV_UNLOCK)
            locks_on_unlock(process, thread, event);
        else if (event->kind == EV_ATOMIC)
            channels_on_atomic(process, thread, event);
        else if (event->kind == EV_HANDOVER)
            races_on_handover(process, thread, event);
        else
            locations_on_extent(process, event);
        if (G_UNLIKELY(process->logs_steps) && event->kind != EV_ALLOC)
            predict_on_event(process, thread, event);
    }
    return (size_t)(event - events);
}

void analyzed_process_prefetch(const struct process *process, const struct event *events,
                               size_t count) {
    bool channels = table_outgrows_cache(&process->channels);
    bool locks = table_outgrows_cache(&process->locks);
    bool extents = table_outgrows_cache(&process->extents);
    if (!channels && !locks && !extents)
        return;
    for (const struct event *event = events; event < events + count; event++) {
        if (extents && event->kind == EV_ALLOC)
            locations_prefetch(process, event);
        else if (channels && event->kind == EV_ATOMIC)
            table_prefetch(&process->channels, sizeof(struct map_entry),
                           channel_key(event->object, CHANNEL_ATOMIC));
        else if (locks &&
                 (event->kind == EV_LOCK || event->kind == EV_INIT || event->kind == EV_DESTROY))
            table_prefetch(&process->locks, sizeof(struct map_entry), event->object);
    }
    for (const struct event *event = events; locks && event < events + count; event++)
        if (event->kind == EV_LOCK)
            prefetch(lock_find(process, event->object));
}
