// A single-producer single-consumer ring orders its plain slots with release and acquire on the two
// indices.
// expect: clean
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#define CAPACITY 16
#define ITEMS 200

static atomic_uint head, tail;
unsigned ring[CAPACITY];

static void *produce(void *arg) {
    for (unsigned i = 0; i < ITEMS; i++) {
        while (i - atomic_load_explicit(&tail, memory_order_acquire) == CAPACITY)
            sched_yield();
        ring[i % CAPACITY] = i * 3;
        atomic_store_explicit(&head, i + 1, memory_order_release);
    }
    return arg;
}

int main(void) {
    pthread_t t;
    pthread_create(&t, NULL, produce, NULL);
    for (unsigned i = 0; i < ITEMS; i++) {
        while (atomic_load_explicit(&head, memory_order_acquire) == i)
            sched_yield();
        assert(ring[i % CAPACITY] == i * 3);
        atomic_store_explicit(&tail, i + 1, memory_order_release);
    }
    pthread_join(t, NULL);
    return 0;
}
