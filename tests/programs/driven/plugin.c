// A library that calls back, and that counts under a mutex of its own.
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long calls;

long plugin_call(void (*callback)(void)) {
    callback();
    pthread_mutex_lock(&lock);
    long count = ++calls;
    pthread_mutex_unlock(&lock);
    return count;
}
