// A relaxed store that is read once and publishes nothing.
// expect: clean
#include <stdatomic.h>

#include "pair.h"

atomic_int progress;
int seen;

static void *work(void *unused) {
    atomic_store_explicit(&progress, 50, memory_order_relaxed);
    return unused;
}

static void *watch(void *unused) {
    seen = atomic_load_explicit(&progress, memory_order_relaxed);
    return unused;
}

int main(void) {
    run_pair(work, watch);
}
