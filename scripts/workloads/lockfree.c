/* A bounded lock-free queue, whose slots carry sequence numbers. Each thread pushes and pops. */
#include <sched.h>
#include <stdatomic.h>

#include "workload.h"

enum { SLOTS = 1024, BATCH = 100 };

static struct slot {
    _Atomic uint64_t turn;
    uint64_t value;
} slots[SLOTS];
static _Alignas(64) _Atomic uint64_t pushed;
static _Alignas(64) _Atomic uint64_t popped;

static struct slot *await_slot(_Atomic uint64_t *counter, uint64_t side, uint64_t *turn) {
    uint64_t ticket = atomic_fetch_add_explicit(counter, 1, memory_order_relaxed);
    *turn = 2 * (ticket / SLOTS) + side;
    while (atomic_load_explicit(&slots[ticket % SLOTS].turn, memory_order_acquire) != *turn)
        sched_yield();
    return &slots[ticket % SLOTS];
}

static void *work(void *index) {
    uint64_t dice = (uint64_t)index, total = 0, turn;
    for (long i = 0; i < 2 * amount; i++) {
        uint64_t pops = (uint64_t)i / BATCH % 2;
        struct slot *slot = await_slot(pops ? &popped : &pushed, pops, &turn);
        if (pops)
            total += slot->value;
        else
            slot->value = next_random(&dice);
        atomic_store_explicit(&slot->turn, turn + 1, memory_order_release);
    }
    return (void *)total;
}

WORKLOAD_MAIN((amount -= amount % BATCH, on_threads(2, work)))
