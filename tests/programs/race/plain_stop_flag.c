// A worker polls a plain int that main sets to stop it; the flag is not atomic, so the poll races
// with the store.
// expect: race
#include <pthread.h>
#include <unistd.h>

int stop;
long ticks;

static void *ticker(void *arg) {
    while (!stop) { // RACE
        ticks++;
        usleep(500);
    }
    return arg;
}

int main(void) {
    pthread_t t;
    pthread_create(&t, NULL, ticker, NULL);
    usleep(10000);
    stop = 1; // RACE
    pthread_join(t, NULL);
    return 0;
}
