/* lock_order.c: records nested acquisitions in memory that follows the locks alive, not the run's
 * length. Once the record grows by half, a sweep searches it and keeps, for the locks still alive,
 * the latest attempt at each sequence of them: what follows that one follows them all. */
#include "analyze/lock_order.h"

#include <malloc.h>

#include "analyze/lock_cycles.h"
#include "analyze/order.h"

enum {
    SMALLEST_SWEEP = 1 << 15,
    NESTING_LIMIT = 1 << 22,
    FIRST_CREDIT = 1 << 26,
    CREDIT_PER_ATTEMPT = 128,
    CREDIT_PER_NESTING = 16,
};

static GArray *array_with_placeholder(guint size) {
    return g_array_set_size(g_array_new(FALSE, TRUE, size), 1);
}

static void start_record(struct lock_order *order) {
    order->nodes = array_with_placeholder(sizeof(struct lock_node));
    order->nestings = array_with_placeholder(sizeof(struct nesting));
    order->attempts = array_with_placeholder(sizeof(struct attempt));
    order->nesting_index = (struct table){0};
}

static void free_record(struct lock_order *order) {
    g_array_unref(order->nodes);
    g_array_unref(order->nestings);
    g_array_unref(order->attempts);
    table_clear(&order->nesting_index);
}

static size_t record_size(const struct lock_order *order) {
    return (size_t)order->nestings->len + order->attempts->len;
}

void lock_order_clear(struct process *process) {
    struct lock_order *order = process->lock_order;
    if (!order)
        return;
    free_record(order);
    table_clear(&order->cycles);
    table_clear(&order->reported_stacks);
    g_free(order);
}

void lock_order_give_up(struct process *process) {
    if (!process->lock_order->gave_up)
        note_unobserved(process->run, "Locks were nested in too many ways to check them all for "
                                      "lock-order cycles.");
    process->lock_order->gave_up = true;
}

void lock_order_forget(struct process *process, const struct lock *lock) {
    if (lock->node)
        node_at(process->lock_order, lock->node)->lock = NULL;
}

static uint32_t node_of(struct lock_order *order, struct lock *lock, uint64_t seen_at) {
    if (!lock->node) {
        struct lock_node node = {lock, lock->address, seen_at};
        lock->node = order->nodes->len;
        g_array_append_val(order->nodes, node);
    }
    return lock->node;
}

static inline uint32_t intern(struct lock_order *order, struct nesting nesting) {
    uint64_t key = hash_pair((uint64_t)nesting.parent << 32 | nesting.node,
                             (uint64_t)nesting.slot << 32 | nesting.stack);
    struct map_entry *entry = map_insert(&order->nesting_index, key + nesting.flags);
    if (!entry->number) {
        entry->number = order->nestings->len;
        struct nesting added = nesting;
        added.attempt = 0;
        g_array_append_val(order->nestings, added);
    }
    return (uint32_t)entry->number;
}

static void add_attempt(struct process *process, struct attempt attempt) {
    struct lock_order *order = process->lock_order;
    tree_share(attempt.order.certain);
    tree_share(attempt.order.likely);
    nesting_at(order, attempt.nesting)->attempt = order->attempts->len;
    g_array_append_val(order->attempts, attempt);
}

/* What a sweep knows of an old nesting. */
struct survivor {
    uint64_t locks; /* a key for its slot and its live locks with their modes; 0 if none lives */
    uint32_t attempt, moved_to;
    bool lost_gate, needed;
};

/* Of the attempts that hold and await the same locks in one slot, by whatever calls, only the
 * latest survives. Any cycle through the others is among the same locks, and so has its cause. */
static struct survivor *choose_survivors(const struct lock_order *old) {
    struct survivor *survivors = g_new0(struct survivor, old->nestings->len);
    for (uint32_t i = 1; i < old->nestings->len; i++) {
        const struct nesting *nesting = nesting_at(old, i);
        const struct survivor *parent = &survivors[nesting->parent];
        bool alive = node_at(old, nesting->node)->lock;
        uint64_t locks = hash_pair(parent->locks + nesting->flags,
                                   (uint64_t)nesting->slot << 32 | nesting->node);
        survivors[i] = (struct survivor){.locks = alive ? locks : parent->locks,
                                         .lost_gate = !alive || parent->lost_gate};
    }
    struct table seen = {0};
    for (uint32_t i = old->attempts->len; i-- > 1;) {
        uint32_t index = attempt_at(old, i)->nesting;
        const struct nesting *nesting = nesting_at(old, index);
        if (!node_at(old, nesting->node)->lock || !survivors[nesting->parent].locks ||
            map_insert(&seen, survivors[index].locks)->number++)
            continue;
        survivors[index].attempt = i;
        for (; index && !survivors[index].needed; index = nesting_at(old, index)->parent)
            survivors[index].needed = true;
    }
    table_clear(&seen);
    return survivors;
}

/* Carries the surviving attempts over, with the live locks that they hold. */
static void carry_over(struct process *process, const struct lock_order *old) {
    struct lock_order *order = process->lock_order;
    struct survivor *survivors = choose_survivors(old);
    for (uint32_t i = 1; i < old->nestings->len; i++) {
        struct survivor *survivor = &survivors[i];
        struct nesting nesting = *nesting_at(old, i);
        const struct lock_node *node = node_at(old, nesting.node);
        survivor->moved_to = nesting.parent = survivors[nesting.parent].moved_to;
        if (!survivor->needed || !node->lock)
            continue;
        nesting.node = node_of(order, node->lock, node->seen_at);
        survivor->moved_to = intern(order, nesting);
        if (!survivor->attempt)
            continue;
        struct attempt attempt = *attempt_at(old, survivor->attempt);
        attempt.lost_gate |= survivor->lost_gate;
        attempt.nesting = survivor->moved_to;
        add_attempt(process, attempt);
    }
    g_free(survivors);
}

void lock_order_conclude(struct process *process) {
    struct lock_order *order = process->lock_order;
    if (!order || order->searched == order->attempts->len)
        return;
    lock_cycles_report(process);
    order->searched = order->attempts->len;
}

static void sweep(struct process *process) {
    struct lock_order *order = process->lock_order;
    lock_order_conclude(process);
    struct lock_order old = *order;
    start_record(order);
    for (uint32_t i = 1; i < old.nodes->len; i++)
        if (node_at(&old, i)->lock)
            node_at(&old, i)->lock->node = 0;
    if (old.nestings->len < NESTING_LIMIT)
        carry_over(process, &old);
    else
        lock_order_give_up(process);
    for (uint32_t i = 1; i < old.attempts->len; i++)
        lasting_clear(process, &attempt_at(&old, i)->order);
    free_record(&old);
    order->searched = order->attempts->len;
    order->sweep_size = record_size(order) / 2 * 3 + SMALLEST_SWEEP;
    if (record_size(order) > SMALLEST_SWEEP) /* or the heap keeps the holes that the old one left */
        malloc_trim(0);
    order->sweeps++;
}

/* Gives every hold of the thread its nesting, and returns that of the newest. */
static uint32_t nest_holds(struct process *process, struct hold *newest) {
    struct lock_order *order = process->lock_order;
    struct thread *thread = newest->thread;
    bool stale = thread->nesting_sweep != order->sweeps;
    thread->nesting_sweep = order->sweeps;
    struct hold *first = newest;
    struct hold *older;
    while ((older = TAILQ_PREV(first, hold_queue, of_thread)) && (stale || !older->nesting))
        first = older;
    uint32_t parent = older ? older->nesting : 0;
    for (struct hold *hold = first; hold; hold = TAILQ_NEXT(hold, of_thread)) {
        uint32_t node = node_of(order, hold->lock, event_number(process));
        parent = hold->nesting = intern(
            order, (struct nesting){parent, node, thread->clock.slot, hold->stack, 0, hold->flags});
        order->credit -= CREDIT_PER_NESTING;
    }
    return parent;
}

void lock_order_on_nested(struct process *process, struct hold *hold) {
    struct lock_order *order = process->lock_order;
    if (!order) {
        order = process->lock_order = g_new(struct lock_order, 1);
        *order = (struct lock_order){
            .searched = 1, .sweep_size = SMALLEST_SWEEP, .credit = FIRST_CREDIT};
        start_record(order);
    }
    if (record_size(order) > order->sweep_size)
        sweep(process);
    order->credit += CREDIT_PER_ATTEMPT;
    if (order->credit < 0) {
        lock_order_give_up(process);
        return;
    }
    struct thread *thread = hold->thread;
    uint32_t nesting = nest_holds(process, hold);
    uint32_t latest = nesting_at(order, nesting)->attempt;
    struct attempt *attempt = attempt_at(order, latest);
    thread->nested_at = thread->clock.time;
    /* An attempt that knows no more than the one before is concurrent with all that it was. */
    if (latest >= order->searched && attempt->thread == thread &&
        attempt->order.certain == thread->lasting.certain &&
        attempt->order.likely == thread->lasting.likely)
        attempt->time = thread->nested_at;
    else
        add_attempt(process, (struct attempt){thread, thread->lasting, thread->nested_at,
                                              event_number(process), nesting, false});
}

void lock_order_withdraw(struct process *process, struct causes *causes, uint64_t locks,
                         uint64_t calls) {
    const struct map_entry *cycle =
        process->lock_order ? map_find(&process->lock_order->cycles, locks) : NULL;
    if (cycle)
        causes_withdraw(causes, FINDING_LOCK_ORDER, cycle->number);
    causes_withdraw(causes, FINDING_LOCK_ORDER, calls);
}
