// Only one thread nests the two mutexes, so taking them in both orders cannot deadlock.
// expect: clean
#include <pthread.h>

static pthread_mutex_t a = PTHREAD_MUTEX_INITIALIZER, b = PTHREAD_MUTEX_INITIALIZER;

static void nest(pthread_mutex_t *outer, pthread_mutex_t *inner) {
    pthread_mutex_lock(outer);
    pthread_mutex_lock(inner);
    pthread_mutex_unlock(inner);
    pthread_mutex_unlock(outer);
}

static void *nest_both_ways(void *unused) {
    nest(&a, &b);
    nest(&b, &a);
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, nest_both_ways, NULL);
    return pthread_join(thread, NULL);
}
