// Before C11, volatile was the way to write an atomic load.
// expect: clean
#include "pair.h"
#include "turn.h"

volatile int count;
int seen;

static void *first(void *unused) {
    __sync_fetch_and_add(&count, 1);
    give_turn();
    return unused;
}

static void *second(void *unused) {
    await_turn();
    seen = count;
    return unused;
}

int main(void) {
    run_pair(first, second);
}
