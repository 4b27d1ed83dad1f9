// A payload is published by a release store and read after an acquire load, both of which are plain
// MOVs on x86.
// expect: clean
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

static atomic_int ready;
int payload[3];

static void *publish(void *arg) {
    payload[0] = 4;
    payload[1] = 5;
    payload[2] = 6;
    atomic_store_explicit(&ready, 1, memory_order_release);
    return arg;
}

int main(void) {
    pthread_t t;
    pthread_create(&t, NULL, publish, NULL);
    while (!atomic_load_explicit(&ready, memory_order_acquire))
        sched_yield();
    assert(payload[0] + payload[1] + payload[2] == 15);
    pthread_join(t, NULL);
    return 0;
}
