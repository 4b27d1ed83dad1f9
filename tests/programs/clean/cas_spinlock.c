// A spinlock is taken by compare-and-swap and released by a release store, which is a plain MOV on
// x86.
// expect: clean
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

static atomic_int locked;
long count;

static void acquire(void) {
    int expected = 0;
    while (!atomic_compare_exchange_weak_explicit(&locked, &expected, 1, memory_order_acquire,
                                                  memory_order_relaxed)) {
        expected = 0;
        sched_yield();
    }
}

static void *worker(void *arg) {
    for (int i = 0; i < 200; i++) {
        acquire();
        count++;
        atomic_store_explicit(&locked, 0, memory_order_release);
    }
    return arg;
}

int main(void) {
    pthread_t t[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&t[i], NULL, worker, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(t[i], NULL);
    assert(count == 600);
    return 0;
}
