// Peterson's algorithm on seq_cst atomics gives mutual exclusion, so the plain counter inside it is
// ordered.
// expect: clean
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

static atomic_int wants[2], turn;
long count;

static void *contend(void *arg) {
    int me = *(int *)arg, other = 1 - me;
    for (int i = 0; i < 50; i++) {
        atomic_store(&wants[me], 1);
        atomic_store(&turn, other);
        while (atomic_load(&wants[other]) && atomic_load(&turn) == other)
            sched_yield();
        count++;
        atomic_store(&wants[me], 0);
    }
    return NULL;
}

int main(void) {
    int ids[2] = {0, 1};
    pthread_t t[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&t[i], NULL, contend, &ids[i]);
    for (int i = 0; i < 2; i++)
        pthread_join(t[i], NULL);
    assert(count == 100);
    return 0;
}
