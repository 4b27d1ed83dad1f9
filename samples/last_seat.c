// Check, then act. Every access is locked, so there is no data race, but the lock is dropped
// between the check and the sale. Two buyers can both see the last seat.
// expect: fails
#include <assert.h>
#include <pthread.h>
#include <stdbool.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int seats = 1;

static bool seat_is_free(void) {
    pthread_mutex_lock(&lock);
    bool any = seats > 0;
    pthread_mutex_unlock(&lock);
    return any;
}

static void sell_seat(void) {
    pthread_mutex_lock(&lock);
    seats--;
    pthread_mutex_unlock(&lock);
}

static void *buy(void *unused) {
    if (seat_is_free())
        sell_seat();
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
