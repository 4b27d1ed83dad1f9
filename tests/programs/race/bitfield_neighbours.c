// Two threads set different bit-fields that share one byte, which C treats as a single memory
// location.
// expect: race
#include <pthread.h>

struct {
    unsigned readable : 1;
    unsigned writable : 1;
} channel;

static void *on_readable(void *arg) {
    channel.readable = 1; // RACE
    return arg;
}

static void *on_writable(void *arg) {
    channel.writable = 1; // RACE
    return arg;
}

int main(void) {
    pthread_t a, b;
    pthread_create(&a, NULL, on_readable, NULL);
    pthread_create(&b, NULL, on_writable, NULL);
    pthread_join(a, NULL);
    pthread_join(b, NULL);
    return 0;
}
