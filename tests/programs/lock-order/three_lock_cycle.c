// Three staggered threads each nest a different pair of three mutexes, forming a cycle that no two
// of them show.
// expect: lock-order
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t stages[3] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER,
                                    PTHREAD_MUTEX_INITIALIZER};
int items[3] = {1, 1, 1};

static void *forward(void *arg) {
    int from = *(int *)arg, to = (from + 1) % 3;
    usleep(30000 * from);
    pthread_mutex_lock(&stages[from]);
    pthread_mutex_lock(&stages[to]);
    items[from]--;
    items[to]++;
    pthread_mutex_unlock(&stages[to]);
    pthread_mutex_unlock(&stages[from]);
    return NULL;
}

int main(void) {
    int ids[3] = {0, 1, 2};
    pthread_t t[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&t[i], NULL, forward, &ids[i]);
    for (int i = 0; i < 3; i++)
        pthread_join(t[i], NULL);
    return 0;
}
