/* Short critical sections: threads update random buckets of a table with a lock for each. */
#include "workload.h"

enum { BUCKETS = 256 };

#ifndef THREADS
#define THREADS 2
#endif

static struct {
    pthread_mutex_t lock;
    uint64_t count, sum;
} buckets[BUCKETS];

static void *work(void *index) {
    uint64_t dice = (uint64_t)index;
    for (long i = 0; i < amount / THREADS; i++) {
        uint64_t key = next_random(&dice);
        pthread_mutex_lock(&buckets[key % BUCKETS].lock);
        buckets[key % BUCKETS].count++;
        buckets[key % BUCKETS].sum += key;
        pthread_mutex_unlock(&buckets[key % BUCKETS].lock);
    }
    return NULL;
}

WORKLOAD_MAIN((on_threads(THREADS, work), buckets[7].sum + buckets[9].count))
