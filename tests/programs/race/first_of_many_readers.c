// Twelve threads read a limit and main joins all but the first before rewriting it, so only the
// first read races.
// expect: race
#include <pthread.h>
#include <unistd.h>

#define OTHERS 11

long limit = 64;
long copies[OTHERS + 1];

static void *forgotten_reader(void *arg) {
    *(long *)arg = limit; // RACE
    return NULL;
}

static void *joined_reader(void *arg) {
    *(long *)arg = limit + 1;
    return NULL;
}

int main(void) {
    pthread_t first, others[OTHERS];
    pthread_create(&first, NULL, forgotten_reader, &copies[OTHERS]);
    usleep(20000);
    for (int i = 0; i < OTHERS; i++)
        pthread_create(&others[i], NULL, joined_reader, &copies[i]);
    for (int i = 0; i < OTHERS; i++)
        pthread_join(others[i], NULL);
    limit = 128; // RACE
    pthread_join(first, NULL);
    return 0;
}
