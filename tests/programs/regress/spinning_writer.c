// A thread spins long after the store that another then reads, without losing its past.
// expect: clean
#include <stdatomic.h>

#include "pair.h"
#include "turn.h"

atomic_int ready, spun, idle;
int value, seen;

static void *first(void *unused) {
    value = 1;
    atomic_store_explicit(&ready, 1, memory_order_release);
    for (int i = 0; i < 20000; i++)
        spun += atomic_exchange(&idle, 0);
    give_turn();
    return unused;
}

static void *second(void *unused) {
    atomic_exchange(&idle, 0);
    await_turn();
    if (atomic_load_explicit(&ready, memory_order_acquire))
        seen = value;
    return unused;
}

int main(void) {
    run_pair(first, second);
}
