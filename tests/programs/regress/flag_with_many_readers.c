// One atomic flag is polled from several places.
// expect: clean
#include <stdatomic.h>

#include "pair.h"
#include "turn.h"

atomic_int phase;

#define AWAIT(n)                                                      \
    while (atomic_load_explicit(&phase, memory_order_acquire) != (n)) \
    usleep(100)
#define ENTER(n) atomic_store_explicit(&phase, n, memory_order_release)

static void *first(void *unused) {
    await_turn();
    ENTER(1);
    AWAIT(2);
    ENTER(3);
    return unused;
}

static void *second(void *unused) {
    if (!atomic_load(&phase))
        give_turn();
    AWAIT(1);
    ENTER(2);
    AWAIT(3);
    return unused;
}

int main(void) {
    run_pair(first, second);
}
