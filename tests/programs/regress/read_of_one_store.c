// One store and one load, of a word that is neither polled nor publishes anything.
// expect: race
#include "pair.h"
#include "turn.h"

int result, seen;

static void *first(void *unused) {
    result = 42; // RACE
    give_turn();
    return unused;
}

static void *second(void *unused) {
    await_turn();
    seen = result; // RACE
    return unused;
}

int main(void) {
    run_pair(first, second);
}
