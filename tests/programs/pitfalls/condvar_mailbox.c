// Heap messages pass through a one-slot mailbox guarded by a mutex; signalling after the unlock is
// allowed by POSIX.
// expect: clean
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t filled = PTHREAD_COND_INITIALIZER;
static pthread_cond_t emptied = PTHREAD_COND_INITIALIZER;
int *slot;

static void *produce(void *arg) {
    for (int i = 0; i < 100; i++) {
        int *message = malloc(sizeof *message);
        *message = i;
        pthread_mutex_lock(&lock);
        while (slot)
            pthread_cond_wait(&emptied, &lock);
        slot = message;
        pthread_mutex_unlock(&lock);
        pthread_cond_signal(&filled);
    }
    return arg;
}

int main(void) {
    pthread_t t;
    pthread_create(&t, NULL, produce, NULL);
    for (int i = 0; i < 100; i++) {
        pthread_mutex_lock(&lock);
        while (!slot)
            pthread_cond_wait(&filled, &lock);
        int *message = slot;
        slot = NULL;
        pthread_cond_signal(&emptied);
        pthread_mutex_unlock(&lock);
        assert(*message == i);
        free(message);
    }
    pthread_join(t, NULL);
    return 0;
}
