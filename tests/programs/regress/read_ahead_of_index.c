// A lock-free reader loads a pointer, and then the index that says whether the pointer was valid.
// expect: clean
#include <stdatomic.h>
#include <stdlib.h>

#include "pair.h"
#include "turn.h"

struct {
    int *_Atomic block;
    atomic_long index;
} * queue;

static void *put(void *unused) {
    atomic_store_explicit(&queue->block, calloc(1, sizeof(int)), memory_order_release);
    atomic_fetch_add(&queue->index, 1);
    give_turn();
    return unused;
}

static void *take(void *unused) {
    await_turn();
    int *block = atomic_load(&queue->block);
    return atomic_load(&queue->index) ? block : unused;
}

int main(void) {
    queue = calloc(1, sizeof *queue);
    run_pair(put, take);
}
