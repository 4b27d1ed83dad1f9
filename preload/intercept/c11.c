/* c11.c: threads.h. Libc builds it on the pthread objects, but calls those directly. */
#include <threads.h>

#include "intercept/intercept.h"

static int outcome(int error) {
    switch (error) {
    case 0:
        return thrd_success;
    case ENOMEM:
        return thrd_nomem;
    case ETIMEDOUT:
        return thrd_timedout;
    case EBUSY:
        return thrd_busy;
    default:
        return thrd_error;
    }
}

/* An int comes back in the low half of a pointer, and thrd_exit() stores it there too. */
INTERCEPT(int, thrd_create, thrd_t *thread, thrd_start_t start, void *argument) {
    return outcome(
        pthread_create(thread, NULL, (void *(*)(void *))(void (*)(void))start, argument));
}

INTERCEPT(int, thrd_join, thrd_t thread, int *result) {
    void *value = NULL;
    int error = pthread_join(thread, &value);
    if (result && !error)
        *result = (int)(intptr_t)value;
    return outcome(error);
}

INTERCEPT(int, thrd_detach, thrd_t thread) {
    return outcome(pthread_detach(thread));
}

INTERCEPT(int, mtx_init, mtx_t *mutex, int type) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type & mtx_recursive ? PTHREAD_MUTEX_RECURSIVE
                                                                : PTHREAD_MUTEX_NORMAL);
    return outcome(pthread_mutex_init((pthread_mutex_t *)mutex, &attributes));
}

INTERCEPT(int, mtx_lock, mtx_t *mutex) {
    return outcome(pthread_mutex_lock((pthread_mutex_t *)mutex));
}

INTERCEPT(int, mtx_trylock, mtx_t *mutex) {
    return outcome(pthread_mutex_trylock((pthread_mutex_t *)mutex));
}

INTERCEPT(int, mtx_timedlock, mtx_t *mutex, const struct timespec *time) {
    return outcome(pthread_mutex_timedlock((pthread_mutex_t *)mutex, time));
}

INTERCEPT(int, mtx_unlock, mtx_t *mutex) {
    return outcome(pthread_mutex_unlock((pthread_mutex_t *)mutex));
}

INTERCEPT(void, mtx_destroy, mtx_t *mutex) {
    pthread_mutex_destroy((pthread_mutex_t *)mutex);
}

INTERCEPT(int, cnd_init, cnd_t *condition) {
    return outcome(pthread_cond_init((pthread_cond_t *)condition, NULL));
}

INTERCEPT(int, cnd_wait, cnd_t *condition, mtx_t *mutex) {
    return outcome(pthread_cond_wait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex));
}

INTERCEPT(int, cnd_timedwait, cnd_t *condition, mtx_t *mutex, const struct timespec *time) {
    return outcome(
        pthread_cond_timedwait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex, time));
}

INTERCEPT(int, cnd_signal, cnd_t *condition) {
    return outcome(pthread_cond_signal((pthread_cond_t *)condition));
}

INTERCEPT(int, cnd_broadcast, cnd_t *condition) {
    return outcome(pthread_cond_broadcast((pthread_cond_t *)condition));
}

INTERCEPT(void, cnd_destroy, cnd_t *condition) {
    pthread_cond_destroy((pthread_cond_t *)condition);
}

INTERCEPT(void, call_once, once_flag *once, void (*routine)(void)) {
    pthread_once(&once->__data, routine);
}
