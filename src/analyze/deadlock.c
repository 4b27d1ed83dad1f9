/* deadlock.c: builds the graph of who waits for whom, and reads the deadlocks off it.
 *
 * A thread logs that it has woken only afterwards, so "blocked" alone proves nothing. Where the
 * events leave open whether it was woken, it counts as asleep only if the kernel is asked too. */
#include "analyze/deadlock.h"

#include <sys/types.h>

#include "analyze/channels.h"
#include "analyze/evidence.h"
#include "analyze/graph.h"
#include "analyze/locations.h"
#include "analyze/lock_order.h"
#include "analyze/misuse.h"
#include "analyze/stacks.h"
#include "analyze/threads.h"

/* Vertices are the living threads in order, then the locks that they await. */
struct waits {
    struct process *process;
    GPtrArray *vertices;
    struct table lock_vertices;
    struct digraph graph;
    uint32_t *components;
};

static bool blocks_on(const struct thread *thread, enum object_type type) {
    return thread->blocking.active && object_type_of(thread->blocking.flags) == type;
}

/* The held lock without which the thread cannot go on, or NULL. Whatever ends a wait on a
 * condition, the waiter needs its mutex back. */
static struct lock *awaited_lock(const struct process *process, const struct thread *thread) {
    const struct blocking *call = &thread->blocking;
    bool resumes = blocks_on(thread, OBJECT_CONDITION) && waits_with_mutex(thread);
    if (!resumes && (!call->active || !is_lock_type(call->flags) || call->flags & SYNC_TRY))
        return NULL;
    struct lock *lock = lock_find(process, resumes ? thread->wait_mutex : call->object);
    const struct hold *hold = lock ? LIST_FIRST(&lock->holds) : NULL;
    if (!hold || !modes_exclude(hold->flags, call->flags))
        return NULL;
    /* These relocks succeed or fail at once. */
    bool returns = resumes || unlock_fails_cleanly(hold->flags) ||
                   (hold->flags & (OBJECT_TYPE_MASK | SYNC_READER)) == OBJECT_RWLOCK;
    return hold->thread == thread && returns ? NULL : lock;
}

static struct thread *awaited_thread(const struct process *process, const struct thread *thread) {
    if (!blocks_on(thread, OBJECT_THREAD))
        return NULL;
    struct thread *target = thread_find(process, thread->blocking.object);
    return target && target != thread && !target->ended ? target : NULL;
}

enum sleep { AWAKE, PERHAPS_ASLEEP, ASLEEP };

static enum sleep sleep_of(const struct process *process, const struct thread *thread) {
    const struct blocking *call = &thread->blocking;
    if (!call->active)
        return AWAKE;
    const struct lock *lock = awaited_lock(process, thread);
    if (lock) {
        const struct hold *hold = LIST_FIRST(&lock->holds);
        return hold->thread->ended && may_be_robust(hold->flags) ? PERHAPS_ASLEEP : ASLEEP;
    }
    /* Its holder may have been lost in a fork, or a rwlock may hold readers back for a writer. */
    if (is_lock_type(call->flags))
        return PERHAPS_ASLEEP;
    enum sleep unless_cancelled = thread->cancelled ? PERHAPS_ASLEEP : ASLEEP;
    const struct channel *semaphore = channel_find(process, call->object, OBJECT_SEMAPHORE);
    switch (object_type_of(call->flags)) {
    case OBJECT_THREAD:
        return awaited_thread(process, thread) ? unless_cancelled : AWAKE;
    case OBJECT_SEMAPHORE:
        return semaphore && semaphore->semaphore_value ? AWAKE : unless_cancelled;
    case OBJECT_FUTEX: /* wakes are not logged */
        return PERHAPS_ASLEEP;
    case OBJECT_BARRIER:
        return channel_detains(thread) ? ASLEEP : AWAKE;
    case OBJECT_CONDITION: /* a signal sent without the mutex may have come too early */
        return waits_with_mutex(thread) &&
                       (!channel_detains(thread) || thread->waits_in->condition.signals)
                   ? PERHAPS_ASLEEP
                   : unless_cancelled;
    default:
        return ASLEEP;
    }
}

bool thread_is_waiting(const struct process *process, const struct thread *thread) {
    return sleep_of(process, thread) == ASLEEP;
}

static bool all_asleep(const struct process *process, enum sleep at_least) {
    const struct thread *thread;
    TAILQ_FOREACH(thread, &process->living, link) {
        if (thread->blocking.flags & (SYNC_TRY | SYNC_EXTERNAL) ||
            sleep_of(process, thread) < at_least)
            return false;
    }
    return process->living_count;
}

/* The lock that the thread awaits, if only its holders will release it. */
static struct lock *binding_lock(const struct process *process, const struct thread *thread) {
    struct lock *lock = awaited_lock(process, thread);
    return lock && !lock->unlocked_by_others ? lock : NULL;
}

struct lock_vertex {
    uint64_t key;
    const struct hold *abandoned; /* by a thread that has ended */
    uint32_t vertex;
};

static const struct lock_vertex *vertex_of_lock(struct waits *waits, struct lock *lock) {
    struct lock_vertex *entry = table_insert(&waits->lock_vertices, sizeof *entry, lock->address);
    if (entry->vertex)
        return entry;
    entry->vertex = waits->vertices->len;
    g_ptr_array_add(waits->vertices, lock);
    const struct hold *hold;
    LIST_FOREACH(hold, &lock->holds, of_lock) {
        if (!hold->thread->ended)
            digraph_add(&waits->graph, entry->vertex, hold->thread->vertex);
        else if (!may_be_robust(hold->flags))
            entry->abandoned = hold;
    }
    return entry;
}

static const struct hold *abandoned_hold(struct waits *waits, const struct thread *thread) {
    struct lock *lock = binding_lock(waits->process, thread);
    return lock ? vertex_of_lock(waits, lock)->abandoned : NULL;
}

static struct waits survey(struct process *process) {
    struct waits waits = {
        .process = process, .vertices = g_ptr_array_new(), .graph = digraph_new()};
    struct thread *thread;
    TAILQ_FOREACH(thread, &process->living, link) {
        thread->vertex = waits.vertices->len;
        thread->deadlocked = false;
        g_ptr_array_add(waits.vertices, thread);
    }
    TAILQ_FOREACH(thread, &process->living, link) {
        struct lock *lock = binding_lock(process, thread);
        const struct thread *target = awaited_thread(process, thread);
        if (lock)
            digraph_add(&waits.graph, thread->vertex, vertex_of_lock(&waits, lock)->vertex);
        else if (target && !thread->cancelled && !(thread->blocking.flags & SYNC_TRY))
            digraph_add(&waits.graph, thread->vertex, target->vertex);
    }
    digraph_index(&waits.graph, waits.vertices->len);
    waits.components = digraph_cycles(&waits.graph);
    return waits;
}

static void clear_waits(struct waits *waits) {
    g_ptr_array_unref(waits->vertices);
    table_clear(&waits->lock_vertices);
    digraph_clear(&waits->graph);
    g_free(waits->components);
}

bool deadlock_is_stuck(struct process *process, GArray *tids) {
    struct waits waits = survey(process);
    bool everyone = all_asleep(process, PERHAPS_ASLEEP);
    GArray *stuck = g_array_new(FALSE, FALSE, sizeof(pid_t));
    for (int pass = 0; pass < 1 + everyone && !stuck->len; pass++) {
        const struct thread *thread;
        TAILQ_FOREACH(thread, &process->living, link) {
            pid_t tid = (pid_t)thread->kernel_id;
            if (pass || waits.components[thread->vertex] || abandoned_hold(&waits, thread))
                g_array_append_val(stuck, tid);
        }
    }
    bool found = stuck->len;
    g_array_append_vals(tids, stuck->data, stuck->len);
    g_array_unref(stuck);
    clear_waits(&waits);
    return found;
}

/* Counts the deadlock of these threads. Returns the finding if it is new. */
static struct finding *count(struct process *process, struct causes *causes, GPtrArray *threads,
                             const char *phrase, enum severity severity) {
    g_autoptr(GArray) calls = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GArray) locks = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (guint i = 0; i < threads->len; i++) {
        struct thread *thread = threads->pdata[i];
        const struct lock *lock = awaited_lock(process, thread);
        uint64_t call = stacks_call_key(process, thread->blocking.stack);
        g_array_append_val(calls, call);
        if (lock)
            g_array_append_val(locks, lock->address);
        thread->deadlocked = true;
    }
    uint64_t key = key_of_set(calls);
    if (severity == SEVERITY_ERROR)
        lock_order_withdraw(process, causes, key_of_set(locks), key);
    struct occurrence occurrence = {FINDING_DEADLOCK, severity, hash_pair((uintptr_t)phrase, key),
                                    1, event_number(process)};
    struct cause *cause = causes_count(causes, occurrence);
    if (!cause || cause->finding.events)
        return NULL;
    cause->finding.cause = phrase;
    for (guint i = 0; i < threads->len; i++)
        evidence_add_blocked(process, &cause->finding, threads->pdata[i]);
    return &cause->finding;
}

/* A waiter on a condition is shown with the mutex that it cannot take back. */
static void show_holder(struct process *process, struct finding *finding, guint index,
                        struct thread *waiter, struct thread *holder) {
    struct finding_event *event = &g_array_index(finding->events, struct finding_event, index);
    const struct lock *lock = awaited_lock(process, waiter);
    event->target = evidence_thread(process, holder);
    if (lock && blocks_on(waiter, OBJECT_CONDITION)) {
        event->object = locations_describe(process, lock->address, 0, UINT64_MAX);
        event->object_flags = object_type_of(lock->flags);
    }
}

static uint32_t next_in_component(const struct waits *waits, uint32_t vertex) {
    uint32_t edge = waits->graph.first[vertex];
    while (waits->components[waits->graph.targets[edge]] != waits->components[vertex])
        edge++;
    return waits->graph.targets[edge];
}

/* Reports one cycle of the component of `vertex`, in the order in which its threads wait. */
static void report_cycle(const struct waits *waits, struct causes *causes, uint32_t vertex,
                         bool *visited) {
    for (; !visited[vertex]; vertex = next_in_component(waits, vertex))
        visited[vertex] = true;
    g_autoptr(GPtrArray) threads = g_ptr_array_new();
    uint32_t member = vertex;
    do {
        if (member < waits->process->living_count)
            g_ptr_array_add(threads, waits->vertices->pdata[member]);
        member = next_in_component(waits, member);
    } while (member != vertex);
    const char *phrase = threads->len == 1 ? "a thread waits for a lock that it holds itself"
                                           : "threads wait for each other";
    struct finding *finding = count(waits->process, causes, threads, phrase, SEVERITY_ERROR);
    for (guint i = 0; finding && i < threads->len; i++)
        show_holder(waits->process, finding, i, threads->pdata[i],
                    threads->pdata[(i + 1) % threads->len]);
}

static void report_abandoned(struct process *process, struct causes *causes, struct thread *thread,
                             const struct hold *hold) {
    g_autoptr(GPtrArray) threads = g_ptr_array_new();
    g_ptr_array_add(threads, thread);
    misuse_withdraw_end_holding(process, causes, hold);
    struct finding *finding =
        count(process, causes, threads, "a thread waits for a lock whose holder has ended",
              SEVERITY_ERROR);
    if (finding) {
        show_holder(process, finding, 0, thread, hold->thread);
        evidence_add_hold(process, finding, hold);
    }
}

static bool report_lock_waits(struct process *process, struct causes *causes) {
    struct waits waits = survey(process);
    bool *visited = g_new0(bool, waits.vertices->len);
    bool *reported = g_new0(bool, waits.vertices->len + 1);
    bool found = false;
    struct thread *thread;
    TAILQ_FOREACH(thread, &process->living, link) {
        uint32_t component = waits.components[thread->vertex];
        const struct hold *abandoned = abandoned_hold(&waits, thread);
        if (component && !reported[component])
            report_cycle(&waits, causes, thread->vertex, visited);
        else if (!component && abandoned)
            report_abandoned(process, causes, thread, abandoned);
        reported[component] = true;
        thread->deadlocked |= component != 0;
        found |= thread->deadlocked;
    }
    g_free(reported);
    g_free(visited);
    clear_waits(&waits);
    return found;
}

void deadlock_conclude(struct process *process, struct causes *causes, enum process_end end) {
    if (report_lock_waits(process, causes) || end == END_EXIT || end == END_EXEC)
        return;
    g_autoptr(GPtrArray) blocked = g_ptr_array_new();
    struct thread *thread;
    TAILQ_FOREACH(thread, &process->living, link) {
        if (thread->blocking.active)
            g_ptr_array_add(blocked, thread);
    }
    if (all_asleep(process, end == END_STUCK ? PERHAPS_ASLEEP : ASLEEP))
        count(process, causes, blocked, "every thread is blocked", SEVERITY_ERROR);
    else if (end == END_STUCK && blocked->len)
        count(process, causes, blocked, "threads were blocked for good", SEVERITY_ERROR);
    else if (end == END_STUCK)
        note_damage(process->run);
    else if (end == END_INTERRUPTED && blocked->len)
        count(process, causes, blocked, "threads were blocked when the run was interrupted",
              SEVERITY_NOTE);
}
