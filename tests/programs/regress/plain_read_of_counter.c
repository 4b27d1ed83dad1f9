// A word that a locked instruction has used is still raced on by a plain read.
// expect: race
#include "pair.h"
#include "turn.h"

int count, seen;

static void *first(void *unused) {
    __atomic_fetch_add(&count, 1, __ATOMIC_SEQ_CST); // RACE
    give_turn();
    return unused;
}

static void *second(void *unused) {
    await_turn();
    seen = count; // RACE
    return unused;
}

int main(void) {
    run_pair(first, second);
}
