// A lost wake-up. main looks at the flag before it takes the mutex. If the loader signals between
// the look and the wait, nobody hears it, and main waits for ever.
// expect: fails
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static atomic_bool loaded;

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
    while (!loaded) {
        pthread_mutex_lock(&lock);
        pthread_cond_wait(&changed, &lock);
        pthread_mutex_unlock(&lock);
    }
    return pthread_join(loader, NULL);
}
