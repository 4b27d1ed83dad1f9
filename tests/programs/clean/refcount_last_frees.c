// Each owner writes its own slot and drops a reference with acq_rel, so the last one may read all
// slots and free.
// expect: clean
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#define OWNERS 4

struct ballot {
    atomic_int references;
    int votes[OWNERS];
};

static struct ballot *ballot;

static void *vote(void *arg) {
    ballot->votes[*(int *)arg] = 1;
    if (atomic_fetch_sub_explicit(&ballot->references, 1, memory_order_acq_rel) == 1) {
        for (int i = 0; i < OWNERS; i++)
            assert(ballot->votes[i] == 1);
        free(ballot);
    }
    return NULL;
}

int main(void) {
    pthread_t t[OWNERS];
    int ids[OWNERS] = {0, 1, 2, 3};
    ballot = calloc(1, sizeof *ballot);
    atomic_init(&ballot->references, OWNERS);
    for (int i = 0; i < OWNERS; i++)
        pthread_create(&t[i], NULL, vote, &ids[i]);
    for (int i = 0; i < OWNERS; i++)
        pthread_join(t[i], NULL);
    return 0;
}
