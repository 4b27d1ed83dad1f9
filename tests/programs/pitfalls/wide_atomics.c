// Data is published through a 16-byte atomic, which libatomic does with one instruction, and
// through a 32-byte one, for which it takes a lock.
// expect: clean
// flags: -latomic
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

struct pair {
    long *data, version;
};

struct quad {
    long *data, rest[3];
};

static _Atomic struct pair swapped, stored;
static _Atomic struct quad locked;
static long data[3];

static void *publish(void *unused) {
    struct pair expected = {0};
    data[0] = 1;
    atomic_compare_exchange_strong(&swapped, &expected, ((struct pair){&data[0], 1}));
    data[1] = 2;
    atomic_store(&stored, ((struct pair){&data[1], 1}));
    data[2] = 3;
    atomic_store(&locked, (struct quad){&data[2]});
    return unused;
}

int main(void) {
    pthread_t publisher;
    pthread_create(&publisher, NULL, publish, NULL);
    struct pair pair;
    struct quad quad;
    while (pair = atomic_load(&swapped), !pair.data)
        sched_yield();
    long sum = *pair.data;
    while (pair = atomic_load(&stored), !pair.data)
        sched_yield();
    sum += *pair.data;
    while (quad = atomic_load(&locked), !quad.data)
        sched_yield();
    sum += *quad.data;
    pthread_join(publisher, NULL);
    return sum != 6;
}
