// Nothing orders the use of a mutex after its initialisation.
// expect: race
#include "pair.h"
#include "turn.h"

pthread_mutex_t mutex;

static void *first(void *unused) {
    pthread_mutex_init(&mutex, NULL); // RACE
    give_turn();
    return unused;
}

static void *second(void *unused) {
    await_turn();
    pthread_mutex_lock(&mutex); // RACE
    pthread_mutex_unlock(&mutex);
    return unused;
}

int main(void) {
    run_pair(first, second);
}
