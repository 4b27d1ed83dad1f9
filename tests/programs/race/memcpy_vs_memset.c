// One thread copies out of a buffer while another clears its tail, so both racing accesses are
// inside libc.
// expect: race
#include <pthread.h>
#include <string.h>

char frame[8192], snapshot[8192];
size_t frame_size = sizeof frame, tail_size = 100;

static void *take_snapshot(void *arg) {
    memcpy(snapshot, frame, frame_size); // RACE
    return arg;
}

static void *clear_tail(void *arg) {
    memset(frame + frame_size - tail_size, 0, tail_size); // RACE
    return arg;
}

int main(void) {
    pthread_t a, b;
    pthread_create(&a, NULL, take_snapshot, NULL);
    pthread_create(&b, NULL, clear_tail, NULL);
    pthread_join(a, NULL);
    pthread_join(b, NULL);
    return 0;
}
