// Each thread holds 300 mutexes at once, and only the last of them is common to both.
// expect: clean
#include <pthread.h>

enum { HELD = 300 };

static pthread_mutex_t common = PTHREAD_MUTEX_INITIALIZER;
static int visits;

static void *visit(void *unused) {
    pthread_mutex_t own[HELD - 1];
    for (int i = 0; i < HELD - 1; i++) {
        pthread_mutex_init(&own[i], NULL);
        pthread_mutex_lock(&own[i]);
    }
    pthread_mutex_lock(&common);
    visits++;
    pthread_mutex_unlock(&common);
    for (int i = 0; i < HELD - 1; i++)
        pthread_mutex_unlock(&own[i]);
    return unused;
}

int main(void) {
    pthread_t other;
    pthread_create(&other, NULL, visit, NULL);
    visit(NULL);
    pthread_join(other, NULL);
    return visits != 2;
}
