// Hot loops that synchronise as they go. The argument is "flags", "locks", or "late_locks", which
// races.
#define THREADS 2
#include <stdatomic.h>

#include "turns.h"

enum { LENGTH = 64, CHOSEN = 9, ROUNDS = 20000 };

struct bucket {
    _Atomic long flag;
    long count;
};

static struct bucket own[LENGTH], shared[LENGTH];
static volatile long length = LENGTH;
static const char *scene;
long total;

static void take_all(struct bucket *buckets) {
    for (int i = 0; i < LENGTH; i++)
        total += atomic_exchange(&buckets[i].flag, 0);
}

static __attribute__((noinline)) void unlock(struct bucket *buckets, long count) {
    for (long i = 0; i < count; i++) {
        buckets[i].count = i;
        atomic_store_explicit(&buckets[i].flag, 1, memory_order_release);
    }
}

static __attribute__((noinline)) void late_unlock(struct bucket *buckets, long count) {
    for (long i = 0; i < count; i++) {
        atomic_store_explicit(&buckets[i].flag, 1, memory_order_release);
        ((volatile struct bucket *)buckets)[i].count = i;
    }
}

static void act(struct bucket *buckets) {
    if (strstr(scene, "locks"))
        take_all(buckets);
    (strstr(scene, "late_") ? late_unlock : unlock)(buckets, length);
}

static void *play(void *self) {
    await_turn((long)self);
    if (self) {
        if (atomic_load_explicit(&shared[CHOSEN].flag, memory_order_acquire))
            shared[CHOSEN].count++;
        return NULL;
    }
    for (int round = 0; round < ROUNDS; round++) {
        pthread_mutex_lock(&locks[0]);
        act(own);
        pthread_mutex_unlock(&locks[0]);
    }
    act(shared);
    pass_to(1);
    return NULL;
}

int main(int argc, char **argv) {
    scene = argv[argc - 1];
    play_all();
    return 0;
}
