// Threads run on PTHREAD_STACK_MIN bytes, given by the library or by the program, and use 4 KiB.
// expect: clean
#include <limits.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(x) ((x) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #x), exit(1)))

enum { THREADS = 8, FENCE = 4096 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long total;

static void *work(void *stack) {
    volatile unsigned char scratch[4096];
    if (stack)
        CHECK((uintptr_t)scratch - (uintptr_t)stack < (uintptr_t)PTHREAD_STACK_MIN);
    for (int i = 0; i < 4096; i++)
        scratch[i] = i;
    for (int i = 0; i < 4096; i += 16) {
        pthread_mutex_lock(&lock);
        total += scratch[i];
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

int main(void) {
    size_t size = PTHREAD_STACK_MIN, slot = FENCE + size;
    unsigned char *arena = aligned_alloc(4096, THREADS * slot);
    CHECK(arena);
    for (int round = 0; round < 5; round++) {
        pthread_t threads[THREADS];
        memset(arena, 0xa5, THREADS * slot);
        for (int i = 0; i < THREADS; i++) {
            pthread_attr_t attr;
            void *stack = i % 2 ? arena + i * slot + FENCE : NULL;
            pthread_attr_init(&attr);
            CHECK((stack ? pthread_attr_setstack(&attr, stack, size)
                         : pthread_attr_setstacksize(&attr, size)) == 0);
            CHECK(pthread_create(&threads[i], &attr, work, stack) == 0);
            pthread_attr_destroy(&attr);
        }
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
        for (int i = 0; i < THREADS * FENCE; i++)
            CHECK(arena[i / FENCE * slot + i % FENCE] == 0xa5);
    }
    free(arena);
    printf("total %ld\n", total);
    return total != 5L * THREADS * 256 * 120;
}
