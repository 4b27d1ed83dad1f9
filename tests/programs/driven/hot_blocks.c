// One thread allocates, fills and frees blocks until all of that is hot. It hands a last block to
// another thread under a lock. With an argument, it then writes a field or frees the block.
#define THREADS 2
#include <stdlib.h>

#include "turns.h"

enum { ROUNDS = 400000 };

struct item {
    long key, value;
};

static struct item *volatile handed;
static const char *afterwards = "";

static void fill(struct item *item, long value) {
    item->value = value;
}

static void *play(void *self) {
    await_turn((long)self);
    if (self) {
        pthread_mutex_lock(&locks[0]);
        struct item *item = handed;
        pthread_mutex_unlock(&locks[0]);
        return (void *)item->value;
    }
    for (long round = 1; round <= ROUNDS; round++) {
        struct item *item = malloc(sizeof *item);
        item->key = round;
        fill(item, round);
        if (round == ROUNDS) {
            pthread_mutex_lock(&locks[0]);
            handed = item;
            pthread_mutex_unlock(&locks[0]);
        }
        if (*afterwards == 'w')
            fill(item, 0);
        if (*afterwards == 'f' || round < ROUNDS)
            free(item);
    }
    pass_to(1);
    return NULL;
}

int main(int argc, char **argv) {
    afterwards = argc > 1 ? argv[1] : "";
    play_all();
    return 0;
}
