// A relaxed store that two threads each read once, and that publishes nothing.
// expect: clean
#include <stdatomic.h>
#include <stdlib.h>

#include "pair.h"

atomic_int variable, *progress = &variable;
int seen;

static void *work(void *unused) {
    atomic_store_explicit(progress, 50, memory_order_relaxed);
    return unused;
}

static void *watch(void *unused) {
    seen = atomic_load_explicit(progress, memory_order_relaxed);
    return unused;
}

static void *work_while_watched(void *unused) {
    run_pair(work, watch);
    return unused;
}

static void *glance(void *unused) {
    return atomic_load_explicit(progress, memory_order_relaxed) > 100 ? &seen : unused;
}

int main(void) {
#ifdef ON_HEAP
    progress = calloc(1, sizeof *progress);
#endif
    run_pair(work_while_watched, glance);
}
