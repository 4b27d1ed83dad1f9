/* Threads note their turns until something that a trace does not hold tells them to end. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t mutex;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static _Atomic int stop;
static const char *way;

static void note(const char *name) {
    pthread_mutex_lock(&mutex);
    fputs(name, stdout);
    pthread_mutex_unlock(&mutex);
}

static void *work(void *name) {
    for (int turn = 0; !stop; turn++) {
        if (strcmp(way, "writers") == 0)
            (turn % 2 ? pthread_rwlock_rdlock : pthread_rwlock_wrlock)(&rwlock);
        note(name);
        if (strcmp(way, "writers") == 0)
            pthread_rwlock_unlock(&rwlock);
        usleep(200);
    }
    return NULL;
}

int main(int argc, char **argv) {
    way = argv[argc - 1];
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, work, (char *[]){"a", "b", "c"}[i]);
    usleep(5000);
    stop = 1;
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}
