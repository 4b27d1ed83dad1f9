// Lookups bump a hit counter while holding only the read lock, which does not order one reader with
// another.
// expect: race
#include <pthread.h>

static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
int table[4] = {2, 3, 5, 7};
long hits;

static void *lookup(void *arg) {
    int *result = arg;
    pthread_rwlock_rdlock(&lock);
    *result = table[2];
    hits++; // RACE
    pthread_rwlock_unlock(&lock);
    return NULL;
}

int main(void) {
    pthread_t t[2];
    int results[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&t[i], NULL, lookup, &results[i]);
    for (int i = 0; i < 2; i++)
        pthread_join(t[i], NULL);
    return 0;
}
