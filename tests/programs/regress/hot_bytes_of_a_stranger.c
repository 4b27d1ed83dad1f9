// A hot loop blurs when its bytes were written, but the reader follows none of that thread.
// expect: race
#include "pair.h"
#include "turn.h"

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
unsigned char bytes[4096], seen;

static void *first(void *unused) {
    for (int i = 0; i < 4096; i++) {
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
        bytes[i] = 1; // RACE
    }
    give_turn();
    return unused;
}

static void *second(void *unused) {
    await_turn();
    seen = bytes[4090]; // RACE
    return unused;
}

int main(void) {
    run_pair(first, second);
}
