// A loop that the optimizer vectorises rewrites an array while main reads one element from the last
// lane of a vector.
// expect: race
#include <pthread.h>

#define N 1024

_Alignas(32) float samples[N];
float probe;

static void *apply_gain(void *arg) {
    for (int i = 0; i < N; i++)
        samples[i] = samples[i] * 0.5f + 1.0f; // RACE
    return arg;
}

int main(void) {
    pthread_t t;
    pthread_create(&t, NULL, apply_gain, NULL);
    probe = samples[519]; // RACE
    pthread_join(t, NULL);
    return 0;
}
