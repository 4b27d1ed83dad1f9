/* workload.h: what the benchmark's programs share. Each takes the amount of work as its argument,
 * is free of races, and prints a result that does not depend on the schedule. */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static inline uint64_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state >> 33;
}

/* Runs `work` on threads 0 to count - 1, and returns the sum of what they return. */
static inline uint64_t on_threads(int count, void *(*work)(void *)) {
    pthread_t threads[256];
    uint64_t sum = 0;
    for (intptr_t i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < count; i++) {
        void *result;
        pthread_join(threads[i], &result);
        sum += (uint64_t)result;
    }
    return sum;
}

#define WORKLOAD_MAIN(result)                           \
    int main(int argc, char **argv) {                   \
        amount = argc > 1 ? atol(argv[1]) : 1;          \
        printf("%llu\n", (unsigned long long)(result)); \
    }

static long amount;

#endif
