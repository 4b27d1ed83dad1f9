// A thread is cancelled in sleep, and its cleanup handler updates a counter under a mutex.
// expect: clean
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int departures;

static void depart(void *unused) {
    (void)unused;
    pthread_mutex_lock(&lock);
    departures++;
    pthread_mutex_unlock(&lock);
}

static void *doze(void *unused) {
    pthread_cleanup_push(depart, NULL);
    sleep(3600);
    pthread_cleanup_pop(0);
    return unused;
}

int main(void) {
    pthread_t sleeper;
    pthread_create(&sleeper, NULL, doze, NULL);
    usleep(20000);
    pthread_cancel(sleeper);
    depart(NULL);
    pthread_join(sleeper, NULL);
    return departures != 2;
}
