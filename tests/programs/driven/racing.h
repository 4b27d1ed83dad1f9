// RACE_ON(name) defines a global, and race_on_NAME(), in which two threads write it unordered. The
// stack size is explicit so that it does not follow the limit that a test sets.
#include <pthread.h>

#define RACE_ON(name)                                       \
    long name;                                              \
    static void *write_##name(void *unused) {               \
        name++;                                             \
        return unused;                                      \
    }                                                       \
    static void race_on_##name(void) {                      \
        pthread_t other;                                    \
        pthread_attr_t small;                               \
        pthread_attr_init(&small);                          \
        pthread_attr_setstacksize(&small, 1 << 20);         \
        pthread_create(&other, &small, write_##name, NULL); \
        write_##name(NULL);                                 \
        pthread_join(other, NULL);                          \
    }
