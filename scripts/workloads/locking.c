/* Nothing but lock and unlock, on a thread of its own: the worst case for recording. */
#include "workload.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *work(void *index) {
    for (long i = 0; i < amount; i++) {
        pthread_mutex_lock(&lock);
        pthread_mutex_unlock(&lock);
    }
    return index;
}

WORKLOAD_MAIN(on_threads(1, work))
