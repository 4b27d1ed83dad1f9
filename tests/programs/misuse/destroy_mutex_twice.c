// An error path destroys a mutex, and the common teardown destroys it again.
// expect: misuse
#include <pthread.h>

static pthread_mutex_t lock;

static void *give_up(void *arg) {
    pthread_mutex_destroy(&lock);
    return arg;
}

int main(void) {
    pthread_t t;
    pthread_mutex_init(&lock, NULL);
    pthread_create(&t, NULL, give_up, NULL);
    pthread_join(t, NULL);
    pthread_mutex_destroy(&lock);
    return 0;
}
