// A release fence before a relaxed store pairs with an acquire fence after a relaxed load to
// publish plain data.
// expect: clean
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

static atomic_bool posted;
double reading;

static void *sensor(void *arg) {
    reading = 21.5;
    atomic_thread_fence(memory_order_release);
    atomic_store_explicit(&posted, 1, memory_order_relaxed);
    return arg;
}

int main(void) {
    pthread_t t;
    pthread_create(&t, NULL, sensor, NULL);
    while (!atomic_load_explicit(&posted, memory_order_relaxed))
        sched_yield();
    atomic_thread_fence(memory_order_acquire);
    assert(reading == 21.5);
    pthread_join(t, NULL);
    return 0;
}
