// main holds the mutex from its look at the flag until it waits, so no signal falls in between.
// expect: clean
#include <pthread.h>
#include <stdbool.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static bool loaded;

static void *load(void *unused) {
    pthread_mutex_lock(&lock);
    loaded = true;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
    return unused;
}

int main(void) {
    pthread_t loader;
    pthread_create(&loader, NULL, load, NULL);
    pthread_mutex_lock(&lock);
    while (!loaded)
        pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
    return pthread_join(loader, NULL);
}
