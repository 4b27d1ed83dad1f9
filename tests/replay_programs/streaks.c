/* Threads take one mutex in bursts. Each prints the sum of the turns that it got, and then the main
 * thread dies with the mutex held, in the middle of a burst. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { THREADS = 3, TURNS = 100000 };

static pthread_mutex_t mutex;
static long turn, sums[THREADS + 1];

static void *take_turns(void *thread) {
    for (int i = 0; i < TURNS; i++) {
        pthread_mutex_lock(&mutex);
        sums[(long)thread] += turn++;
        if (!thread && i == TURNS - 1)
            kill(getpid(), SIGKILL);
        pthread_mutex_unlock(&mutex);
        if (i % 30000 == 7)
            usleep(1000);
    }
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS + 1];
    for (long i = 1; i <= THREADS; i++)
        pthread_create(&threads[i], NULL, take_turns, (void *)i);
    for (int i = 1; i <= THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("%ld %ld %ld", sums[1], sums[2], sums[3]);
    fflush(stdout);
    take_turns(NULL);
}
