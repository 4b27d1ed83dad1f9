// One memcpy races with a store to each field.
// expect: race
#include <string.h>

#include "pair.h"
#include "turn.h"

volatile long fields[4];
long copy[4];
volatile size_t bytes = sizeof copy;

static void *first(void *unused) {
    fields[0] = 1; // RACE
    fields[1] = 2;
    fields[2] = 3;
    fields[3] = 4;
    give_turn();
    return unused;
}

static void *second(void *unused) {
    await_turn();
    memcpy(copy, (void *)fields, bytes); // RACE
    return unused;
}

int main(void) {
    run_pair(first, second);
}
