// A reader polls a word that it has itself updated atomically, and that another thread then sets.
// expect: clean
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

static _Atomic(long *) top;
static long payload;

static void *publish(void *unused) {
    usleep(50000);
    payload = 1;
    long *none = NULL;
    atomic_compare_exchange_strong(&top, &none, &payload);
    return unused;
}

int main(void) {
    pthread_t thread;
    long *found = NULL;
    pthread_create(&thread, NULL, publish, NULL);
    atomic_compare_exchange_strong(&top, &found, NULL);
    while (!(found = atomic_load_explicit(&top, memory_order_acquire)))
        sched_yield();
    long value = *found;
    pthread_join(thread, NULL);
    return value != 1;
}
