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
    WITNESSES_PER_PAIR = 3,
    MOST_GATES = 5,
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

/* An entry of the index. Its key stands for the whole path, so one probe finds any nesting. */
struct indexed {
    uint64_t path;
    uint32_t nesting, attempt; /* its latest */
};

static uint64_t path_to(uint64_t parent, struct nesting nesting) {
    return hash_pair(parent + ((uint64_t)nesting.flags << 32 | nesting.slot),
                     (uint64_t)nesting.node << 32 | nesting.stack) |
           1;
}

static struct indexed *find_path(const struct lock_order *order, uint64_t path) {
    return table_find(&order->nesting_index, sizeof(struct indexed), path);
}

static struct indexed *intern(struct lock_order *order, uint64_t path, struct nesting nesting) {
    struct indexed *entry = table_insert(&order->nesting_index, sizeof *entry, path);
    if (!entry->nesting) {
        entry->nesting = order->nestings->len;
        nesting.attempted = false;
        g_array_append_val(order->nestings, nesting);
    }
    return entry;
}

static void add_attempt(struct lock_order *order, struct indexed *entry, struct attempt attempt) {
    tree_share(attempt.order.certain);
    tree_share(attempt.order.likely);
    attempt.nesting = entry->nesting;
    nesting_at(order, entry->nesting)->attempted = true;
    entry->attempt = order->attempts->len;
    g_array_append_val(order->attempts, attempt);
}

static void finish_replacing(struct process *process) {
    struct lock_order *order = process->lock_order;
    for (uint32_t i = 0; i < order->replacing; i++)
        prefetch(attempt_at(order, order->replacements[i].index)->order.likely);
    for (uint32_t i = 0; i < order->replacing; i++) {
        struct attempt *attempt = attempt_at(order, order->replacements[i].index);
        lasting_clear(process, &attempt->order);
        *attempt = order->replacements[i].attempt;
    }
    order->replacing = 0;
}

/* The old attempt and its clocks are seldom in the cache, so several are fetched together. */
static void replace_attempt(struct process *process, uint32_t index, struct attempt attempt) {
    struct lock_order *order = process->lock_order;
    prefetch(&attempt_at(order, index)->order);
    tree_share(attempt.order.certain);
    tree_share(attempt.order.likely);
    order->replacements[order->replacing++] = (struct replacement){index, attempt};
    if (order->replacing == G_N_ELEMENTS(order->replacements))
        finish_replacing(process);
}

/* What a sweep knows of an old nesting. */
struct survivor {
    uint64_t locks; /* a key for its slot and its live locks with their modes; 0 if none lives */
    uint64_t path;  /* in the new record */
    uint32_t attempt, moved_to;
    bool lost_gate, needed;
};

/* The survivors so far that hold one lock, among others, and await a second. */
struct witnesses {
    uint64_t key;
    uint32_t count;
    uint32_t gates[MOST_GATES]; /* the locks that all of them hold; 0 is none */
};

static bool holds(const struct lock_order *order, uint32_t nesting, uint32_t node) {
    while (nesting && nesting_at(order, nesting)->node != node)
        nesting = nesting_at(order, nesting)->parent;
    return nesting;
}

/* A program may take one pair of locks in endless company, such as any bucket of a table. A few
 * such attempts stand for the rest, but never for one that lacks a gate that they all have. */
static bool adds_witness(const struct lock_order *order, struct table *pairs,
                         const struct nesting *wanted) {
    struct witnesses first = {0};
    unsigned held = 0;
    for (uint32_t i = wanted->parent; i; i = nesting_at(order, i)->parent) {
        if (held == MOST_GATES)
            return true;
        first.gates[held++] = nesting_at(order, i)->node;
    }
    bool adds = held == 1;
    for (uint32_t i = wanted->parent; held > 1 && i; i = nesting_at(order, i)->parent) {
        const struct nesting *outer = nesting_at(order, i);
        if (!node_at(order, outer->node)->lock)
            continue;
        struct witnesses *pair = table_insert(
            pairs, sizeof *pair,
            hash_pair((uint64_t)outer->node << 32 | wanted->node,
                      (uint64_t)wanted->slot << 32 | outer->flags << 8 | wanted->flags));
        if (!pair->count)
            memcpy(pair->gates, first.gates, sizeof first.gates);
        adds |= pair->count++ < WITNESSES_PER_PAIR;
        for (uint32_t *gate = pair->gates; gate < pair->gates + MOST_GATES; gate++)
            if (*gate && !holds(order, wanted->parent, *gate)) {
                *gate = 0;
                adds = true;
            }
    }
    return adds;
}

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
    struct table seen = {0}, pairs = {0};
    for (uint32_t i = old->attempts->len; i-- > 1;) {
        uint32_t index = attempt_at(old, i)->nesting;
        const struct nesting *nesting = nesting_at(old, index);
        if (!node_at(old, nesting->node)->lock || !survivors[nesting->parent].locks ||
            map_insert(&seen, survivors[index].locks)->number++ ||
            !adds_witness(old, &pairs, nesting))
            continue;
        survivors[index].attempt = i;
        for (; index && !survivors[index].needed; index = nesting_at(old, index)->parent)
            survivors[index].needed = true;
    }
    table_clear(&seen);
    table_clear(&pairs);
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
        survivor->path = survivors[nesting_at(old, i)->parent].path;
        if (!survivor->needed || !node->lock)
            continue;
        nesting.node = node_of(order, node->lock, node->seen_at);
        survivor->path = path_to(survivor->path, nesting);
        struct indexed *entry = intern(order, survivor->path, nesting);
        survivor->moved_to = entry->nesting;
        if (!survivor->attempt)
            continue;
        struct attempt attempt = *attempt_at(old, survivor->attempt);
        attempt.lost_gate |= survivor->lost_gate;
        add_attempt(order, entry, attempt);
    }
    g_free(survivors);
}

void lock_order_conclude(struct process *process) {
    struct lock_order *order = process->lock_order;
    if (!order)
        return;
    finish_replacing(process);
    if (order->searched == order->attempts->len)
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

static struct hold *older_hold(const struct hold *hold) {
    return TAILQ_PREV(hold, hold_queue, of_thread);
}

static struct nesting nesting_of(const struct hold *hold, uint32_t parent) {
    return (struct nesting){parent,      hold->lock->node, hold->thread->clock.slot,
                            hold->stack, hold->flags,      false};
}

/* Gives every hold of the thread its path. */
static void trace_paths(struct process *process, struct hold *newest) {
    struct lock_order *order = process->lock_order;
    struct thread *thread = newest->thread;
    bool stale = thread->nesting_sweep != order->sweeps;
    thread->nesting_sweep = order->sweeps;
    struct hold *first = newest;
    struct hold *older;
    while ((older = older_hold(first)) && (stale || !older->path))
        first = older;
    for (struct hold *hold = first; hold; older = hold, hold = TAILQ_NEXT(hold, of_thread)) {
        node_of(order, hold->lock, event_number(process));
        hold->path = path_to(older ? older->path : 0, nesting_of(hold, 0));
        if (older)
            older->lock->encloses = true;
        order->credit -= CREDIT_PER_NESTING;
    }
    newest->lock->enclosed = true;
}

/* Finds the nesting of the newest hold, or adds it with those that it lies in. */
static struct indexed *nest_holds(struct lock_order *order, struct hold *newest) {
    struct hold *first = NULL;
    struct indexed *entry = NULL;
    for (struct hold *hold = newest; hold && !(entry = find_path(order, hold->path));
         hold = older_hold(hold))
        first = hold;
    for (struct hold *hold = first; hold; hold = TAILQ_NEXT(hold, of_thread))
        entry = intern(order, hold->path, nesting_of(hold, entry ? entry->nesting : 0));
    return entry;
}

/* Whether no cycle so far can pass through this acquisition. */
static bool is_dead_end(const struct hold *hold) {
    const struct hold *outer = older_hold(hold);
    return !hold->lock->encloses || (!older_hold(outer) && !outer->lock->enclosed);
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
    thread->nested_at = thread->clock.time;
    trace_paths(process, hold);
    struct indexed *entry = nest_holds(order, hold);
    struct attempt *latest = attempt_at(order, entry->attempt);
    struct attempt now = {
        thread, thread->lasting, thread->nested_at, event_number(process), entry->nesting, false};
    /* The next sweep would find no cycle through the one before, and drop it for this one. */
    if (order->sweeps && entry->attempt && is_dead_end(hold)) {
        replace_attempt(process, entry->attempt, now);
        return;
    }
    finish_replacing(process);
    /* An attempt that knows no more than the one before is concurrent with all that it was. */
    if (entry->attempt >= order->searched && latest->thread == thread &&
        latest->order.certain == now.order.certain && latest->order.likely == now.order.likely)
        latest->time = now.time;
    else
        add_attempt(order, entry, now);
}

void lock_order_withdraw(struct process *process, struct causes *causes, uint64_t locks,
                         uint64_t calls) {
    const struct map_entry *cycle =
        process->lock_order ? map_find(&process->lock_order->cycles, locks) : NULL;
    if (cycle)
        causes_withdraw(causes, FINDING_LOCK_ORDER, cycle->number);
    causes_withdraw(causes, FINDING_LOCK_ORDER, calls);
}
