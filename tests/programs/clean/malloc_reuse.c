// Unrelated threads allocate, fill and free private blocks from one arena, so they share addresses
// but never objects.
// expect: clean
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>

__attribute__((noipa)) void fill(long *block, size_t n) {
    for (size_t i = 0; i < n; i++)
        block[i] = (long)i;
}

static void *churn(void *arg) {
    for (int round = 0; round < 20; round++) {
        long *blocks[12];
        size_t n = round % 2 ? 6 : 300;
        for (int i = 0; i < 12; i++) {
            blocks[i] = malloc(n * sizeof(long));
            fill(blocks[i], n);
        }
        for (int i = 0; i < 12; i++)
            free(blocks[i]);
    }
    return arg;
}

int main(void) {
    pthread_t t[3];
    mallopt(M_ARENA_MAX, 1);
    for (int i = 0; i < 3; i++)
        pthread_create(&t[i], NULL, churn, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(t[i], NULL);
    return 0;
}
