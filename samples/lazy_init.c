// Lazy initialisation. Two threads can both find that there is no registry yet. Each then makes
// its own, and whoever signed in to the first one is lost.
// expect: race
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

struct registry {
    atomic_int members;
};

static struct registry *registry;

static struct registry *get_registry(void) {
    if (!registry)                              // RACE
        registry = calloc(1, sizeof *registry); // RACE
    return registry;
}

static void *sign_in(void *unused) {
    get_registry()->members++;
    return unused;
}

int main(void) {
    pthread_t first, second;
    pthread_create(&first, NULL, sign_in, NULL);
    usleep(1000); // the second member usually comes later
    pthread_create(&second, NULL, sign_in, NULL);
    pthread_join(first, NULL);
    pthread_join(second, NULL);
    assert(get_registry()->members == 2);
    return 0;
}
