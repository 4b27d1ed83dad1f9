// Four counters are each guarded by a mutex of a different kind, and the recursive one is also re-
// entered.
// expect: clean
#define _GNU_SOURCE
#include <assert.h>
#include <pthread.h>

static const int kinds[4] = {PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_RECURSIVE,
                             PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_ADAPTIVE_NP};
static pthread_mutex_t locks[4];
long counts[4];

static void *worker(void *arg) {
    for (int i = 0; i < 400; i++) {
        int k = i % 4;
        pthread_mutex_lock(&locks[k]);
        if (kinds[k] == PTHREAD_MUTEX_RECURSIVE) {
            pthread_mutex_lock(&locks[k]);
            pthread_mutex_unlock(&locks[k]);
        }
        counts[k]++;
        pthread_mutex_unlock(&locks[k]);
    }
    return arg;
}

int main(void) {
    pthread_t t[3];
    for (int k = 0; k < 4; k++) {
        pthread_mutexattr_t attr;
        pthread_mutexattr_init(&attr);
        pthread_mutexattr_settype(&attr, kinds[k]);
        pthread_mutex_init(&locks[k], &attr);
        pthread_mutexattr_destroy(&attr);
    }
    for (int i = 0; i < 3; i++)
        pthread_create(&t[i], NULL, worker, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(t[i], NULL);
    for (int k = 0; k < 4; k++)
        assert(counts[k] == 300);
    return 0;
}
