// Three threads take one mutex by trylock, timedlock and clocklock, and touch the counter only
// after success.
// expect: clean
#define _GNU_SOURCE
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <time.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
long count;

static int attempt(int style) {
    struct timespec deadline;
    if (style == 0)
        return pthread_mutex_trylock(&lock);
    clock_gettime(style == 1 ? CLOCK_REALTIME : CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec++;
    if (style == 1)
        return pthread_mutex_timedlock(&lock, &deadline);
    return pthread_mutex_clocklock(&lock, CLOCK_MONOTONIC, &deadline);
}

static void *worker(void *arg) {
    for (int i = 0; i < 100; i++) {
        while (attempt(*(int *)arg) != 0)
            sched_yield();
        count++;
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

int main(void) {
    int styles[3] = {0, 1, 2};
    pthread_t t[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&t[i], NULL, worker, &styles[i]);
    for (int i = 0; i < 3; i++)
        pthread_join(t[i], NULL);
    assert(count == 300);
    return 0;
}
