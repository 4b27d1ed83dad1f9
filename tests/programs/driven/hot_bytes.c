// A few instructions make very many accesses, so that their records are blurred and merged. Each
// byte belongs to one thread, or to one lock, or is only read, so nothing races. Arguments: a seed,
// and optionally a byte that one thread finally writes, and another reads, against those rules.
#define THREADS 4
#include <stdlib.h>

#include "turns.h"

enum { BYTES = 64, LOCKS = 2, READ_ONLY = THREADS + LOCKS, TURNS = 4000 };

_Alignas(16) uint8_t memory[BYTES];
static int keepers[BYTES]; // a thread, THREADS + a lock, or READ_ONLY
static int stray = -1;
static unsigned seed;

#define TOUCH(type) (writes ? (void)(*(type *)place = 1) : (void)(seen = *(type *)place))

static uint64_t touch(uint8_t *place, int size, int writes) {
    uint64_t seen = 0;
    if (size == 1)
        TOUCH(bytes1);
    else if (size == 2)
        TOUCH(bytes2);
    else if (size == 4)
        TOUCH(bytes4);
    else if (size == 8)
        TOUCH(bytes8);
    else if (writes)
        memset(place, 0, size);
    else
        memcpy(&seen, place, size);
    return seen;
}

static void act(long self, unsigned *dice) {
    int at = rand_r(dice) % BYTES, keeper = keepers[at], size = 1;
    for (int most = 1 + rand_r(dice) % 8;
         size < most && at + size < BYTES && keepers[at + size] == keeper;)
        size++;
    if (keeper == self || keeper == READ_ONLY) {
        touch(memory + at, size, keeper == self && rand_r(dice) % 2);
    } else if (keeper >= THREADS) {
        pthread_mutex_lock(&locks[keeper - THREADS]);
        touch(memory + at, size, rand_r(dice) % 2);
        pthread_mutex_unlock(&locks[keeper - THREADS]);
    }
}

static void *play(void *argument) {
    long self = (long)argument;
    unsigned dice = seed * THREADS + self;
    for (int turn = 1; turn <= TURNS; turn++) {
        await_turn(self);
        for (int acts = turn < TURNS ? rand_r(&dice) % 12 : 0; acts--;)
            act(self, &dice);
        if (turn == TURNS && stray >= 0 && self >= THREADS - 2)
            touch(memory + stray, 1, self == THREADS - 2);
        pass_to((self + 1) % THREADS);
    }
    return NULL;
}

int main(int argc, char **argv) {
    unsigned dice = seed = atoi(argv[1]);
    stray = argc > 2 ? atoi(argv[2]) : -1;
    for (int at = 0; at < BYTES; at++)
        keepers[at] = at && rand_r(&dice) % 4 ? keepers[at - 1] : rand_r(&dice) % (READ_ONLY + 1);
    play_all();
    return 0;
}
