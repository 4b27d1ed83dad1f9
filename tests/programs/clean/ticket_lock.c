// A ticket lock orders its holders through a now-serving word that only ever sees acquire loads and
// release stores.
// expect: clean
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

static atomic_uint next_ticket, now_serving;
unsigned served;

static void *customer(void *arg) {
    for (int i = 0; i < 30; i++) {
        unsigned ticket = atomic_fetch_add_explicit(&next_ticket, 1, memory_order_relaxed);
        while (atomic_load_explicit(&now_serving, memory_order_acquire) != ticket)
            sched_yield();
        assert(served == ticket);
        served++;
        atomic_store_explicit(&now_serving, ticket + 1, memory_order_release);
    }
    return arg;
}

int main(void) {
    pthread_t t[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&t[i], NULL, customer, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(t[i], NULL);
    return 0;
}
