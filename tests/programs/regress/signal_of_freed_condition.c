// The mutex is released before the signal, so the waiter may already have freed the condition.
// expect: race
#include <stdlib.h>

#include "pair.h"
#include "turn.h"

pthread_cond_t *condition;

static void *first(void *unused) {
    pthread_cond_signal(condition); // RACE
    give_turn();
    return unused;
}

static void *second(void *unused) {
    await_turn();
    free(condition); // RACE
    return unused;
}

int main(void) {
    condition = calloc(1, sizeof *condition);
    run_pair(first, second);
}
