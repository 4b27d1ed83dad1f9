// A key destructor writes each thread's result as the thread exits, which is still before
// pthread_join returns.
// expect: clean
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

struct tally {
    long count;
    long *destination;
};

static pthread_key_t key;
long results[3];

static void flush(void *value) {
    struct tally *tally = value;
    *tally->destination = tally->count;
    free(tally);
}

static void *worker(void *arg) {
    struct tally *tally = malloc(sizeof *tally);
    *tally = (struct tally){0, arg};
    pthread_setspecific(key, tally);
    for (int i = 0; i < 10; i++)
        ((struct tally *)pthread_getspecific(key))->count++;
    return NULL;
}

int main(void) {
    pthread_t t[3];
    pthread_key_create(&key, flush);
    for (int i = 0; i < 3; i++)
        pthread_create(&t[i], NULL, worker, &results[i]);
    for (int i = 0; i < 3; i++) {
        pthread_join(t[i], NULL);
        assert(results[i] == 10);
    }
    return 0;
}
