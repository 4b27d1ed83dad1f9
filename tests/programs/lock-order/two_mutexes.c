// Two threads nest two mutexes in opposite orders; only a sleep keeps them apart, so they can
// deadlock.
// expect: lock-order
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t index_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t data_lock = PTHREAD_MUTEX_INITIALIZER;
int records;

static void *insert(void *arg) {
    pthread_mutex_lock(&index_lock);
    pthread_mutex_lock(&data_lock);
    records++;
    pthread_mutex_unlock(&data_lock);
    pthread_mutex_unlock(&index_lock);
    return arg;
}

int main(void) {
    pthread_t t;
    pthread_create(&t, NULL, insert, NULL);
    usleep(50000);
    pthread_mutex_lock(&data_lock);
    pthread_mutex_lock(&index_lock);
    records = 0;
    pthread_mutex_unlock(&index_lock);
    pthread_mutex_unlock(&data_lock);
    pthread_join(t, NULL);
    return 0;
}
