/* Read-shared data: threads search one sorted table. */
#include "workload.h"

enum { KEYS = 1 << 18, THREADS = 4 };

static uint32_t keys[KEYS];

static void *work(void *index) {
    uint64_t dice = (uint64_t)index, total = 0;
    for (long i = 0; i < amount; i++) {
        uint32_t wanted = (uint32_t)(next_random(&dice) % (3 * KEYS)), low = 0;
        for (uint32_t step = KEYS / 2; step; step /= 2)
            low += keys[low + step] <= wanted ? step : 0;
        total += low;
    }
    return (void *)total;
}

static uint64_t search(void) {
    for (uint32_t i = 0; i < KEYS; i++)
        keys[i] = 3 * i;
    return on_threads(THREADS, work);
}

WORKLOAD_MAIN(search())
