// An atomic counter is reset by a plain store.
// expect: race
#include "pair.h"
#include "turn.h"

int count;

static void *first(void *unused) {
    __atomic_fetch_add(&count, 1, __ATOMIC_SEQ_CST); // RACE
    give_turn();
    return unused;
}

static void *second(void *unused) {
    await_turn();
    count = 0; // RACE
    return unused;
}

int main(void) {
    run_pair(first, second);
}
