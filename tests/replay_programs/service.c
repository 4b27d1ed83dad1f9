/* A busy service. Given "deadlock", two of its threads deadlock first. One lock is held and one
 * condition awaited from start to end. After argv[2] rounds, it says so and ends, or waits. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LOCKS = 4096 };

static pthread_mutex_t pair[2], lease, gate, locks[LOCKS];
static pthread_cond_t opened;
static pthread_barrier_t both;
static int is_open;

static void *embrace(void *side) {
    pthread_mutex_lock(&pair[side != NULL]);
    pthread_barrier_wait(&both);
    pthread_mutex_lock(&pair[side == NULL]);
    return NULL;
}

static void *await_opening(void *unused) {
    pthread_mutex_lock(&gate);
    while (!is_open)
        pthread_cond_wait(&opened, &gate);
    pthread_mutex_unlock(&gate);
    return unused;
}

static void *serve(void *seed) {
    unsigned state = (unsigned)(long)seed;
    for (int i = 0; i < 2000; i++) {
        pthread_mutex_t *lock = &locks[rand_r(&state) % LOCKS];
        pthread_mutex_lock(lock);
        pthread_mutex_unlock(lock);
    }
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t waiter, other;
    pthread_barrier_init(&both, NULL, 2);
    for (long side = 0; side < 2 && strcmp(argv[1], "deadlock") == 0; side++)
        pthread_create(&other, NULL, embrace, (void *)side);
    pthread_create(&waiter, NULL, await_opening, NULL);
    pthread_mutex_lock(&lease);
    for (long round = 0; round < atol(argv[argc - 1]); round++) {
        pthread_create(&other, NULL, serve, (void *)round);
        serve((void *)~round);
        pthread_join(other, NULL);
    }
    pthread_mutex_unlock(&lease);
    pthread_mutex_lock(&gate);
    is_open = 1;
    pthread_cond_signal(&opened);
    pthread_mutex_unlock(&gate);
    pthread_join(waiter, NULL);
    puts("served");
    fflush(stdout);
    while (strcmp(argv[1], "end") != 0 && access("stop", F_OK) != 0)
        usleep(1000);
    for (long round = 0; round < 50; round++)
        serve((void *)round);
    puts("done");
}
