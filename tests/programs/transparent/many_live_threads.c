// Two thousand threads are alive at once and each reads what its neighbour wrote before a barrier.
// expect: clean
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(x) ((x) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #x), exit(1)))

enum { THREADS = 2000 };

static pthread_barrier_t everyone;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local long own;
static long slots[THREADS], total;

static void *meet(void *arg) {
    intptr_t id = (intptr_t)arg;
    own = slots[id] = id + 1;
    pthread_barrier_wait(&everyone);
    pthread_mutex_lock(&lock);
    total += slots[(id + 1) % THREADS];
    pthread_mutex_unlock(&lock);
    return (void *)own;
}

int main(void) {
    static pthread_t threads[THREADS];
    pthread_attr_t attr;
    CHECK(pthread_attr_init(&attr) == 0 && pthread_attr_setstacksize(&attr, 128 * 1024) == 0);
    CHECK(pthread_barrier_init(&everyone, NULL, THREADS) == 0);
    for (intptr_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], &attr, meet, (void *)i) == 0);
    for (intptr_t i = 0; i < THREADS; i++) {
        void *result;
        CHECK(pthread_join(threads[i], &result) == 0 && (intptr_t)result == i + 1);
    }
    printf("total %ld\n", total);
    return total != THREADS * (THREADS + 1L) / 2;
}
