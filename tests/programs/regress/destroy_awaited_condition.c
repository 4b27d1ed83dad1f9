// glibc's pthread_cond_destroy waits for the waiter, which nobody will wake.
// expect: deadlock
#include "pair.h"
#include "turn.h"

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t never = PTHREAD_COND_INITIALIZER;

static void *await_signal(void *unused) {
    pthread_mutex_lock(&mutex);
    give_turn();
    for (;;)
        pthread_cond_wait(&never, &mutex);
    return unused;
}

static void *destroy(void *unused) {
    await_turn();
    pthread_mutex_lock(&mutex);
    pthread_cond_destroy(&never);
    return unused;
}

int main(void) {
    run_pair(await_signal, destroy);
}
