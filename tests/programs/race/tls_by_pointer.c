// Main hands out the address of its thread-local variable and writes it while the other thread does
// too.
// expect: race
#include <pthread.h>

_Thread_local int last_error;

static void *clear_error(void *arg) {
    int *slot = arg;
    *slot = 0; // RACE
    return NULL;
}

int main(void) {
    pthread_t t;
    pthread_create(&t, NULL, clear_error, &last_error);
    last_error = 5; // RACE
    pthread_join(t, NULL);
    return 0;
}
