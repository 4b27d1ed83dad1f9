/* rwlock.c: read-write locks. */
#include "intercept/acquire.h"

static int attempt_read(void *lock);
static int attempt_write(void *lock);
static int await_read(void *lock, struct deadline deadline);
static int await_write(void *lock, struct deadline deadline);

static uint8_t flags_of(const pthread_rwlock_t *lock) {
    return OBJECT_RWLOCK | (lock->__data.__shared ? SYNC_EXTERNAL : 0);
}

static uint8_t mark(void *object) {
    pthread_rwlock_t *lock = object;
    return lock->__data.__shared ? 0 : mark_lock(&lock->__data.__pad2);
}

ALWAYS_INLINE int take(pthread_rwlock_t *lock, bool reads, struct deadline deadline, bool waits) {
    struct acquisition how = {reads ? attempt_read : attempt_write,
                              !waits  ? NULL
                              : reads ? await_read
                                      : await_write,
                              EV_LOCK, NULL};
    struct thread *self = synchronising_thread();
    if (!self)
        return waits ? how.wait(lock, deadline) : how.attempt(lock);
    if (UNLIKELY(!lock->__data.__shared && !lock_is_marked(&lock->__data.__pad2)))
        log_birth(self, &lock->__data.__pad2, OBJECT_RWLOCK, (uint64_t)lock);
    return acquire(self, lock, flags_of(lock) | (reads ? SYNC_READER : 0), deadline, how);
}

INTERCEPT(int, pthread_rwlock_rdlock, pthread_rwlock_t *lock) {
    return take(lock, true, NEVER, true);
}

INTERCEPT(int, pthread_rwlock_tryrdlock, pthread_rwlock_t *lock) {
    return take(lock, true, NEVER, false);
}

INTERCEPT(int, pthread_rwlock_timedrdlock, pthread_rwlock_t *lock, const struct timespec *time) {
    return take(lock, true, (struct deadline){CLOCK_REALTIME, time}, true);
}

INTERCEPT(int, pthread_rwlock_clockrdlock, pthread_rwlock_t *lock, clockid_t clock,
          const struct timespec *time) {
    return take(lock, true, (struct deadline){clock, time}, true);
}

INTERCEPT(int, pthread_rwlock_wrlock, pthread_rwlock_t *lock) {
    return take(lock, false, NEVER, true);
}

INTERCEPT(int, pthread_rwlock_trywrlock, pthread_rwlock_t *lock) {
    return take(lock, false, NEVER, false);
}

INTERCEPT(int, pthread_rwlock_timedwrlock, pthread_rwlock_t *lock, const struct timespec *time) {
    return take(lock, false, (struct deadline){CLOCK_REALTIME, time}, true);
}

INTERCEPT(int, pthread_rwlock_clockwrlock, pthread_rwlock_t *lock, clockid_t clock,
          const struct timespec *time) {
    return take(lock, false, (struct deadline){clock, time}, true);
}

static int attempt_read(void *lock) {
    return REAL(pthread_rwlock_tryrdlock)(lock);
}

static int attempt_write(void *lock) {
    return REAL(pthread_rwlock_trywrlock)(lock);
}

static int await_read(void *lock, struct deadline deadline) {
    return deadline.time ? REAL(pthread_rwlock_clockrdlock)(lock, deadline.clock, deadline.time)
                         : REAL(pthread_rwlock_rdlock)(lock);
}

static int await_write(void *lock, struct deadline deadline) {
    return deadline.time ? REAL(pthread_rwlock_clockwrlock)(lock, deadline.clock, deadline.time)
                         : REAL(pthread_rwlock_wrlock)(lock);
}

INTERCEPT(int, pthread_rwlock_unlock, pthread_rwlock_t *lock) {
    struct thread *self = synchronising_thread();
    if (self) {
        uint8_t flags = flags_of(lock) | (lock->__data.__cur_writer ? 0 : SYNC_READER);
        step(STEP_UNLOCK, flags, lock);
        log_event(self, EV_UNLOCK, flags, CALLER_STACK(self), (uint64_t)lock, 0);
    }
    return REAL(pthread_rwlock_unlock)(lock);
}

INTERCEPT(int, pthread_rwlock_init, pthread_rwlock_t *lock,
          const pthread_rwlockattr_t *attributes) {
    struct thread *self = synchronising_thread();
    int result = REAL(pthread_rwlock_init)(lock, attributes);
    if (self && result == 0) {
        mark(lock);
        log_event(self, EV_INIT, flags_of(lock), CALLER_STACK(self), (uint64_t)lock, 0);
    }
    return result;
}

INTERCEPT(int, pthread_rwlock_destroy, pthread_rwlock_t *lock) {
    struct thread *self = synchronising_thread();
    if (self)
        log_event(self, EV_DESTROY, flags_of(lock) | mark(lock), CALLER_STACK(self), (uint64_t)lock,
                  0);
    return REAL(pthread_rwlock_destroy)(lock);
}
