// Detached threads write only their own stack and TLS, whose addresses libc recycles for later
// threads.
// expect: clean
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

static sem_t started;
_Thread_local int private_state[4];

__attribute__((noipa)) void scribble(int *cells, int n) {
    for (int i = 0; i < n; i++)
        cells[i] = i;
}

static void *task(void *arg) {
    int local[64];
    sem_post(&started);
    scribble(local, 64);
    scribble(private_state, 4);
    return arg;
}

int main(void) {
    pthread_attr_t attr;
    sem_init(&started, 0, 0);
    pthread_attr_init(&attr);
    pthread_attr_setdetachstate(&attr, PTHREAD_CREATE_DETACHED);
    for (int i = 0; i < 12; i++) {
        pthread_t t;
        pthread_create(&t, &attr, task, NULL);
        sem_wait(&started);
        usleep(2000);
    }
    pthread_attr_destroy(&attr);
    return 0;
}
