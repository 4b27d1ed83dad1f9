// Threads blocked in read and in pthread_cond_wait are cancelled and run their cleanup handlers.
// expect: clean
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CHECK(x) ((x) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #x), exit(1)))

static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static sem_t started;
static int fds[2], cleanups;

static void count_and_unlock(void *unused) {
    cleanups++;
    CHECK(pthread_mutex_unlock(&lock) == 0);
}

static void take_lock(void *unused) {
    CHECK(pthread_mutex_lock(&lock) == 0);
}

static void *reader(void *arg) {
    char byte;
    pthread_cleanup_push(count_and_unlock, NULL);
    pthread_cleanup_push(take_lock, NULL);
    sem_post(&started);
    CHECK(read(fds[0], &byte, 1) == 1);
    pthread_cleanup_pop(0);
    pthread_cleanup_pop(0);
    return arg;
}

static void *waiter(void *arg) {
    pthread_mutex_lock(&lock);
    pthread_cleanup_push(count_and_unlock, NULL);
    sem_post(&started);
    for (;;)
        pthread_cond_wait(&never, &lock);
    pthread_cleanup_pop(0);
    return arg;
}

int main(void) {
    CHECK(pipe(fds) == 0 && sem_init(&started, 0, 0) == 0);
    for (int round = 0; round < 10; round++) {
        pthread_t threads[4];
        for (int i = 0; i < 4; i++) {
            CHECK(pthread_create(&threads[i], NULL, i % 2 ? reader : waiter, NULL) == 0);
            sem_wait(&started);
        }
        usleep(2000);
        for (int i = 0; i < 4; i++)
            CHECK(pthread_cancel(threads[i]) == 0);
        for (int i = 0; i < 4; i++) {
            void *result;
            CHECK(pthread_join(threads[i], &result) == 0 && result == PTHREAD_CANCELED);
        }
    }
    CHECK(pthread_cond_destroy(&never) == 0 && pthread_mutex_destroy(&lock) == 0);
    printf("%d cleanups\n", cleanups);
    return cleanups != 40;
}
