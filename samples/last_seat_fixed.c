// The check and the sale are in one critical section, so the last seat is sold once.
// expect: clean
#include <assert.h>
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int seats = 1;

static void *buy(void *unused) {
    pthread_mutex_lock(&lock);
    if (seats > 0)
        seats--;
    pthread_mutex_unlock(&lock);
    return unused;
}

int main(void) {
    pthread_t first, second;
    pthread_create(&first, NULL, buy, NULL);
    pthread_create(&second, NULL, buy, NULL);
    pthread_join(first, NULL);
    pthread_join(second, NULL);
    assert(seats == 0);
    return 0;
}
