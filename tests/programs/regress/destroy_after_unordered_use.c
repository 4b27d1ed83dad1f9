// Nothing orders the destruction of a mutex after its last use.
// expect: race
#include "pair.h"
#include "turn.h"

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void *first(void *unused) {
    pthread_mutex_lock(&mutex); // RACE
    pthread_mutex_unlock(&mutex);
    give_turn();
    return unused;
}

static void *second(void *unused) {
    await_turn();
    pthread_mutex_destroy(&mutex); // RACE
    return unused;
}

int main(void) {
    run_pair(first, second);
}
