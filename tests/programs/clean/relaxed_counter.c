// Workers bump a relaxed atomic counter while main samples it with relaxed loads, and atomics never
// race.
// expect: clean
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

static atomic_long packets;

static void *receive(void *arg) {
    for (int i = 0; i < 1000; i++)
        atomic_fetch_add_explicit(&packets, 1, memory_order_relaxed);
    return arg;
}

int main(void) {
    pthread_t t[3];
    long previous = 0;
    for (int i = 0; i < 3; i++)
        pthread_create(&t[i], NULL, receive, NULL);
    for (int i = 0; i < 100; i++) {
        long now = atomic_load_explicit(&packets, memory_order_relaxed);
        assert(now >= previous);
        previous = now;
    }
    for (int i = 0; i < 3; i++)
        pthread_join(t[i], NULL);
    assert(atomic_load(&packets) == 3000);
    return 0;
}
