/* Array loops between barriers: heat spreads over a grid, half of which each thread owns. */
#include "workload.h"

enum { SIDE = 512, THREADS = 2 };

static double grids[2][SIDE][SIDE];
static pthread_barrier_t barrier;

static void *work(void *index) {
    int first = 1 + (int)(intptr_t)index * (SIDE - 2) / THREADS;
    for (long round = 0; round < amount; round++) {
        double(*from)[SIDE] = grids[round % 2], (*to)[SIDE] = grids[1 - round % 2];
        for (int y = first; y < first + (SIDE - 2) / THREADS; y++)
            for (int x = 1; x < SIDE - 1; x++)
                to[y][x] =
                    (from[y - 1][x] + from[y + 1][x] + from[y][x - 1] + from[y][x + 1]) / 4 + 1;
        pthread_barrier_wait(&barrier);
    }
    return (void *)(uint64_t)grids[amount % 2][first + 9][99];
}

WORKLOAD_MAIN((pthread_barrier_init(&barrier, NULL, THREADS), on_threads(THREADS, work)))
