/* locks.c: follows locks. A hold is listed by both its lock and its thread, and once released it
 * moves to the thread's history, from which a report tells what an old access held. */
#include "analyze/locks.h"

#include "analyze/lock_order.h"
#include "analyze/misuse.h"
#include "analyze/order.h"

enum { PAST_HOLDS = 1024, PAST_HOLDS_WHEN_RETIRED = 16 };

static G_GNUC_NO_INLINE struct lock *add_lock(struct process *process, uint64_t address) {
    struct lock *lock = pool_take(&process->lock_pool, sizeof *lock);
    *lock = (struct lock){.address = address};
    return map_insert(&process->locks, address)->value = lock;
}

static inline struct lock *lock_get(struct process *process, const struct event *event) {
    struct lock *lock = lock_find(process, event->object) ?: add_lock(process, event->object);
    lock->flags = event->flags;
    return lock;
}

/* Walks both lists in step, since either can be long. */
struct hold *hold_find(const struct lock *lock, const struct thread *thread) {
    struct hold *of_lock = LIST_FIRST(&lock->holds);
    struct hold *of_thread = TAILQ_FIRST(&thread->holds);
    while (of_lock && of_thread) {
        if (of_lock->thread == thread)
            return of_lock;
        if (of_thread->lock == lock)
            return of_thread;
        of_lock = LIST_NEXT(of_lock, of_lock);
        of_thread = TAILQ_NEXT(of_thread, of_thread);
    }
    return NULL;
}

static inline __attribute__((always_inline)) void end_hold(struct process *process,
                                                           struct hold *hold) {
    struct thread *thread = hold->thread;
    struct past_hold *past = history_push(&thread->released, sizeof *past, PAST_HOLDS);
    /* Ended by another thread, it still covers the holder's latest accesses. */
    *past = (struct past_hold){thread->clock.time | 1, hold->since, hold->lock->address,
                               hold->stack, hold->flags};
    lock_order_on_release(hold);
    TAILQ_REMOVE(&thread->holds, hold, of_thread);
    LIST_REMOVE(hold, of_lock);
    pool_recycle(&process->hold_pool, hold);
}

static void end_all_holds(struct process *process, struct lock *lock) {
    while (!LIST_EMPTY(&lock->holds))
        end_hold(process, LIST_FIRST(&lock->holds));
}

void locks_forget(struct process *process, uint64_t address) {
    struct map_entry *entry = map_find(&process->locks, address);
    if (!entry)
        return;
    struct lock *lock = entry->value;
    table_remove(&process->locks, sizeof *entry, entry);
    end_all_holds(process, lock);
    lock_order_forget(process, lock);
    tree_drop(&process->forest, lock->clock.tree);
    tree_drop(&process->forest, lock->readers);
    lasting_clear(process, &lock->signalled);
    pool_recycle(&process->lock_pool, lock);
}

void locks_on_init(struct process *process, struct thread *thread, const struct event *event) {
    locks_forget(process, event->object);
    struct lock *lock = lock_get(process, event);
    lock->known = true;
    if (event->stack) /* else it stands for the first use of a statically initialised lock */
        lock->made = use_of(thread, event);
}

void locks_on_destroy(struct process *process, struct thread *thread, const struct event *event) {
    const struct lock *lock = lock_find(process, event->object);
    const struct hold *hold = lock ? LIST_FIRST(&lock->holds) : NULL;
    if (lock && !hold)
        races_check_use(process, thread, event, lock->used.thread ? &lock->used : &lock->made);
    /* Destroying a held lock fails, and its holder may go on to unlock it. */
    if (!hold || !misuse_destroy_held(process, thread, event, hold))
        locks_forget(process, event->object);
}

void locks_on_lock(struct process *process, struct thread *thread, const struct event *event) {
    struct lock *lock = lock_get(process, event);
    struct hold *hold = LIST_FIRST(&lock->holds);
    lock->known = true;
    races_check_use(process, thread, event, &lock->made);
    if (hold) {
        bool excluded = modes_exclude(hold->flags, event->flags);
        struct hold *own = hold_find(lock, thread);
        if (own && (!excluded || object_type_of(event->flags) == OBJECT_RECURSIVE_MUTEX)) {
            own->depth++;
            return;
        }
        if (excluded) /* its holder died, or another process released it */
            end_all_holds(process, lock);
    }
    order_acquire(process, thread, &lock->clock);
    if (lock->signalled.likely)
        lasting_join(process, &thread->lasting, &lock->signalled, false);
    if (lock->readers && !(event->flags & SYNC_READER)) {
        order_acquire(process, thread, &(struct clock){.tree = lock->readers});
        tree_assign(&process->forest, &lock->readers, NULL);
    }
    bool nested = !TAILQ_EMPTY(&thread->holds);
    hold = pool_take(&process->hold_pool, sizeof *hold);
    *hold = (struct hold){.lock = lock,
                          .thread = thread,
                          .since = thread->clock.time,
                          .stack = event->stack,
                          .depth = 1,
                          .flags = event->flags & (OBJECT_TYPE_MASK | SYNC_READER)};
    TAILQ_INSERT_TAIL(&thread->holds, hold, of_thread);
    LIST_INSERT_HEAD(&lock->holds, hold, of_lock);
    if (nested && !(event->flags & SYNC_TRY))
        lock_order_on_nested(process, hold);
}

static inline void release(struct process *process, const struct hold *hold) {
    if (hold->flags & SYNC_READER)
        tree_join_clock(&process->forest, &hold->lock->readers, &hold->thread->clock);
    else
        clock_assign(&process->forest, &hold->lock->clock, &hold->thread->clock);
}

static G_GNUC_NO_INLINE void unlock_unheld(struct process *process, struct thread *thread,
                                           struct lock *lock, const struct event *event) {
    struct hold *hold = LIST_FIRST(&lock->holds);
    bool inherited = process->forked && !lock->known;
    if (!inherited && !(event->flags & SYNC_EXTERNAL))
        misuse_unlock(process, thread, event, hold);
    if (!inherited && unlock_fails_cleanly(event->flags))
        return;
    clock_add(&process->forest, &lock->clock, &thread->clock);
    if (hold) {
        lock->unlocked_by_others = true;
        if (!--hold->depth)
            end_hold(process, hold);
    }
}

void locks_on_unlock(struct process *process, struct thread *thread, const struct event *event) {
    struct hold *hold = TAILQ_LAST(&thread->holds, hold_queue);
    if (!hold || hold->lock->address != event->object) {
        struct lock *lock = lock_get(process, event);
        hold = hold_find(lock, thread);
        if (!hold) {
            unlock_unheld(process, thread, lock, event);
            return;
        }
    }
    if (!--hold->depth) {
        hold->lock->used = (struct use){thread, event->position, hold->stack, false};
        release(process, hold);
        end_hold(process, hold);
    }
}

/* A thread that finds its predicate true never waits, and is ordered by the mutex alone. That is
 * the one which the signaller holds, or else has just released. */
void locks_on_signal(struct process *process, struct thread *thread) {
    const struct lasting_order *order = lasting_publish(process, thread);
    if (!order->likely)
        return;
    const struct hold *hold = TAILQ_LAST(&thread->holds, hold_queue);
    struct lock *lock = hold ? hold->lock : NULL;
    if (!lock && thread->released.count) {
        const struct past_hold *past =
            history_at(&thread->released, sizeof *past, thread->released.count - 1);
        lock = lock_find(process, past->address);
    }
    if (lock)
        lasting_join(process, &lock->signalled, order, false);
}

void locks_on_thread_end(struct process *process, struct thread *thread) {
    const struct hold *hold;
    TAILQ_FOREACH(hold, &thread->holds, of_thread) {
        release(process, hold); /* for whoever recovers a robust mutex */
        misuse_end_holding(process, hold);
    }
}

void locks_retire(struct thread *thread) {
    if (thread->released.capacity > PAST_HOLDS_WHEN_RETIRED)
        history_resize(&thread->released, sizeof(struct past_hold), PAST_HOLDS_WHEN_RETIRED);
}

void locks_clear(struct process *process) {
    table_clear(&process->locks);
    pool_clear(&process->lock_pool);
    pool_clear(&process->hold_pool);
}
