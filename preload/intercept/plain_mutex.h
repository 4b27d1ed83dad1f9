/* plain_mutex.h: the short cut for a mutex of the default kind that nobody waits for, which is most
 * of what is logged. It leaves the mutex exactly as glibc would. */
#ifndef INTERCEPT_PLAIN_MUTEX_H
#define INTERCEPT_PLAIN_MUTEX_H

#include <sys/single_threaded.h>

#include "intercept/intercept.h"
#include "shadow/shadow.h"

static inline uint64_t *mutex_spare_word(pthread_mutex_t *mutex) {
    return (uint64_t *)&mutex->__data.__list.__prev;
}

ALWAYS_INLINE void note_recent_mutex(struct thread *self, const pthread_mutex_t *mutex) {
    self->recent_mutexes[self->mutexes_tried++ % RECENT_MUTEXES] = (uint64_t)mutex;
}

/* The calling thread, or NULL if the short cut is closed. */
ALWAYS_INLINE struct thread *plain_mutex_user(const pthread_mutex_t *mutex) {
    enum { KIND_NO_ELISION = 512 }; /* set when the default kind is asked for by name */
    if (!process.has_plain_mutexes || mutex->__data.__kind & ~KIND_NO_ELISION)
        return NULL;
    struct thread *self =
        process.level == LEVEL_FULL ? thread_at_full_level() : thread_at_sync_level;
    return LIKELY(self && !self->busy && !self->ignoring_sync) ? self : NULL;
}

/* The word is 0 when free, 1 when held, and 2 when a thread may be waiting. */
ALWAYS_INLINE bool plain_mutex_swap(pthread_mutex_t *mutex, int from, int to) {
    int *word = &mutex->__data.__lock;
    if (!__libc_single_threaded)
        return __atomic_compare_exchange_n(word, &from, to, false, __ATOMIC_ACQ_REL,
                                           __ATOMIC_RELAXED);
    bool matches = *word == from;
    if (matches)
        *word = to;
    return matches;
}

/* Takes the mutex and logs that, or else does nothing. */
ALWAYS_INLINE bool plain_mutex_take(pthread_mutex_t *mutex, uint8_t flags) {
    log_expect(mutex); /* also for whoever goes the long way */
    struct thread *self = plain_mutex_user(mutex);
    if (UNLIKELY(!self || !lock_is_marked(mutex_spare_word(mutex))))
        return false;
    bool full = process.level == LEVEL_FULL;
    uint32_t stack = full ? shadow_expect_section(self, (uint64_t)mutex)
                          : stack_if_known(self, __builtin_frame_address(0));
    if (UNLIKELY(!stack || !plain_mutex_swap(mutex, 0, 1)))
        return false;
    mutex->__data.__owner = self->tid;
    mutex->__data.__nusers++;
    if (full) {
        note_recent_mutex(self, mutex);
        log_event(self, EV_LOCK, flags, stack, (uint64_t)mutex, 0);
    } else if (self->streak.stack != stack || self->streak.flags != flags ||
               !log_in_streak(self, (uint64_t)mutex, true)) {
        log_streak(self, flags, stack, (uint64_t)mutex);
    }
    return true;
}

/* Logs an unlock by the holder, or else does nothing. */
ALWAYS_INLINE bool plain_mutex_log_unlock(pthread_mutex_t *mutex) {
    struct thread *self = plain_mutex_user(mutex);
    if (UNLIKELY(!self || mutex->__data.__owner != self->tid))
        return false;
    if (process.level == LEVEL_FULL)
        log_event(self, EV_UNLOCK, OBJECT_MUTEX, 0, (uint64_t)mutex, 0);
    else if (!log_in_streak(self, (uint64_t)mutex, false))
        log_plain_unlock(self, (uint64_t)mutex);
    return true;
}

/* False if a waiter has to be woken, which is left to libc. */
ALWAYS_INLINE bool plain_mutex_release(pthread_mutex_t *mutex) {
    mutex->__data.__owner = 0;
    mutex->__data.__nusers--;
    if (LIKELY(plain_mutex_swap(mutex, 1, 0)))
        return true;
    mutex->__data.__nusers++;
    return false;
}

#endif
