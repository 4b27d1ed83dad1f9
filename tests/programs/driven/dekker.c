// Dekker's lock from plain moves. Build with -DFENCE=, which goes between a thread's claim and its
// look at the other's.
#include <assert.h>
#include <pthread.h>
#include <stdint.h>

#define LOAD(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)
#define STORE(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELEASE)

static int wants[2], turn, entries;

static void *enter(void *argument) {
    int self = (int)(intptr_t)argument, other = !self;
    STORE(wants[self], 1);
    FENCE;
    while (LOAD(wants[other])) {
        if (LOAD(turn) != self) {
            STORE(wants[self], 0);
            while (LOAD(turn) != self)
                continue;
            STORE(wants[self], 1);
            FENCE;
        }
    }
    STORE(entries, LOAD(entries) + 1);
    STORE(turn, other);
    STORE(wants[self], 0);
    return NULL;
}

int main(void) {
    pthread_t threads[2];
    for (intptr_t i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, enter, (void *)i);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    assert(entries == 2);
    return 0;
}
