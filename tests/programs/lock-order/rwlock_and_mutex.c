// One thread takes a mutex under a read lock and the other takes the write lock under that mutex,
// which can deadlock.
// expect: lock-order
#include <pthread.h>
#include <unistd.h>

static pthread_rwlock_t config_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
int verbosity = 1, lines;

static void *log_line(void *arg) {
    pthread_rwlock_rdlock(&config_lock);
    pthread_mutex_lock(&log_lock);
    lines += verbosity;
    pthread_mutex_unlock(&log_lock);
    pthread_rwlock_unlock(&config_lock);
    return arg;
}

int main(void) {
    pthread_t t;
    pthread_create(&t, NULL, log_line, NULL);
    usleep(50000);
    pthread_mutex_lock(&log_lock);
    pthread_rwlock_wrlock(&config_lock);
    verbosity = lines + 1;
    pthread_rwlock_unlock(&config_lock);
    pthread_mutex_unlock(&log_lock);
    pthread_join(t, NULL);
    return 0;
}
