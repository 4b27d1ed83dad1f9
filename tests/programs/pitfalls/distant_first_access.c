// A write and an unordered read are separated by millions of unrelated private accesses in both
// threads.
// expect: race
#include <pthread.h>

#define SLOTS 4096

int mode, observed;
unsigned scratch[2][SLOTS];

__attribute__((noinline)) void churn(unsigned *slots, unsigned steps) {
    for (unsigned i = 0; i < steps; i++)
        slots[i * 7 % SLOTS] += i;
}

static void *early_writer(void *arg) {
    mode = 3; // RACE
    churn(scratch[0], 2000000);
    return arg;
}

static void *late_reader(void *arg) {
    churn(scratch[1], 4000000);
    observed = mode; // RACE
    return arg;
}

int main(void) {
    pthread_t a, b;
    pthread_create(&a, NULL, early_writer, NULL);
    pthread_create(&b, NULL, late_reader, NULL);
    pthread_join(a, NULL);
    pthread_join(b, NULL);
    return 0;
}
