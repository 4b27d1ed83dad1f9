/* spinlock.c: pthread spinlocks. */
#include "intercept/acquire.h"

static int attempt(void *lock);
static int await(void *lock, struct deadline deadline);

ALWAYS_INLINE int take(pthread_spinlock_t *lock, bool waits) {
    struct thread *self = synchronising_thread();
    if (!self)
        return waits ? await((void *)lock, NEVER) : attempt((void *)lock);
    int result = acquire(self, (void *)lock, OBJECT_SPINLOCK, NEVER,
                         (struct acquisition){attempt, waits ? await : NULL, EV_LOCK, NULL});
    self->spinlocks_held += result == 0;
    return result;
}

INTERCEPT(int, pthread_spin_lock, pthread_spinlock_t *lock) {
    return take(lock, true);
}

INTERCEPT(int, pthread_spin_trylock, pthread_spinlock_t *lock) {
    return take(lock, false);
}

static int attempt(void *lock) {
    return REAL(pthread_spin_trylock)(lock);
}

static int await(void *lock, struct deadline deadline) {
    (void)deadline;
    return REAL(pthread_spin_lock)(lock);
}

INTERCEPT(int, pthread_spin_unlock, pthread_spinlock_t *lock) {
    struct thread *self = synchronising_thread();
    if (self) {
        step(STEP_UNLOCK, OBJECT_SPINLOCK, lock);
        log_event(self, EV_UNLOCK, OBJECT_SPINLOCK, CALLER_STACK(self), (uint64_t)lock, 0);
        self->spinlocks_held -= self->spinlocks_held > 0;
    }
    return REAL(pthread_spin_unlock)(lock);
}

INTERCEPT(int, pthread_spin_init, pthread_spinlock_t *lock, int shared) {
    struct thread *self = synchronising_thread();
    if (self)
        log_event(self, EV_INIT, OBJECT_SPINLOCK | (shared ? SYNC_EXTERNAL : 0), CALLER_STACK(self),
                  (uint64_t)lock, 0);
    return REAL(pthread_spin_init)(lock, shared);
}

INTERCEPT(int, pthread_spin_destroy, pthread_spinlock_t *lock) {
    struct thread *self = synchronising_thread();
    if (self)
        log_event(self, EV_DESTROY, OBJECT_SPINLOCK, CALLER_STACK(self), (uint64_t)lock, 0);
    return REAL(pthread_spin_destroy)(lock);
}

/* Libc has one function for both, so a call that bypasses our symbols does not say which it is. */
static int init_or_unlock(pthread_spinlock_t *lock) {
    return thread_at_full_level()->spinlocks_held ? intercept_pthread_spin_unlock(lock)
                                                  : intercept_pthread_spin_init(lock, 0);
}

WRAPPER_ENTRY(spin_unlock, "pthread_spin_unlock", .for_program = init_or_unlock);
