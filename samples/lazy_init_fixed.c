// pthread_once makes the registry once, and orders that before every use.
// expect: clean
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

struct registry {
    atomic_int members;
};

static struct registry *registry;

static void make_registry(void) {
    registry = calloc(1, sizeof *registry);
}

static struct registry *get_registry(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_registry);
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
