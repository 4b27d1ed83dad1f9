// Owners drop a reference with a release decrement; the last one fences, reads it all and frees.
// expect: clean
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { OWNERS = 4 };

static struct {
    atomic_int references;
    long shares[OWNERS];
} * object;

static void *own(void *index) {
    object->shares[(long)index] = (long)index + 1;
    if (atomic_fetch_sub_explicit(&object->references, 1, memory_order_release) == 1) {
        atomic_thread_fence(memory_order_acquire);
        printf("%ld\n", object->shares[0] + object->shares[1] + object->shares[2]);
        free(object);
    }
    return NULL;
}

int main(void) {
    pthread_t owners[OWNERS];
    object = malloc(sizeof *object);
    atomic_init(&object->references, OWNERS);
    for (long i = 0; i < OWNERS; i++)
        pthread_create(&owners[i], NULL, own, (void *)i);
    for (int i = 0; i < OWNERS; i++)
        pthread_join(owners[i], NULL);
    return 0;
}
