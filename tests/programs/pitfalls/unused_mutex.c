// Statically initialised objects are destroyed without ever having been used.
// expect: clean
#include <pthread.h>

int main(void) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
    static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    return pthread_mutex_destroy(&mutex) | pthread_rwlock_destroy(&rwlock) |
           pthread_cond_destroy(&condition);
}
