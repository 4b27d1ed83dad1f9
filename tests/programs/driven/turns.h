// Makes threads act in one fixed order, by means that unravel is told to ignore. A program defines
// THREADS and play(), in which the thread whose turn it is calls pass_to() when it has finished.
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <string.h>
#include <unravel/annotate.h>

// Not aligned, yet each is moved by one instruction.
typedef uint8_t bytes1;
typedef uint16_t bytes2 __attribute__((aligned(1)));
typedef uint32_t bytes4 __attribute__((aligned(1)));
typedef uint64_t bytes8 __attribute__((aligned(1)));
typedef uint8_t bytes16 __attribute__((vector_size(16), aligned(1)));

static sem_t turns[THREADS];
static pthread_mutex_t locks[8];

static void *play(void *self);

static void await_turn(long self) {
    unravel_ignore_sync_begin();
    sem_wait(&turns[self]);
    unravel_ignore_sync_end();
}

static void pass_to(long next) {
    unravel_ignore_sync_begin();
    sem_post(&turns[next]);
    unravel_ignore_sync_end();
}

// Thread 0 goes first.
static void play_all(void) {
    pthread_t threads[THREADS];
    for (long i = 0; i < THREADS; i++)
        sem_init(&turns[i], 0, i == 0);
    for (long i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, play, (void *)i);
    for (long i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}
