// Threads read their neighbour's cell and write their own in alternate phases of one reused
// barrier.
// expect: clean
#include <assert.h>
#include <pthread.h>

#define THREADS 4

static pthread_barrier_t barrier;
int cells[THREADS] = {0, 1, 2, 3};

static void *rotate(void *arg) {
    int me = (int *)arg - cells;
    for (int round = 0; round < 5 * THREADS; round++) {
        int incoming = cells[(me + 1) % THREADS];
        pthread_barrier_wait(&barrier);
        cells[me] = incoming;
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

int main(void) {
    pthread_t t[THREADS];
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&t[i], NULL, rotate, &cells[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(t[i], NULL);
    pthread_barrier_destroy(&barrier);
    assert(cells[2] == 2);
    return 0;
}
