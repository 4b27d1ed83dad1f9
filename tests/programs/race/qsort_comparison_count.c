// Two threads sort private arrays, but the comparison callback called from libc counts into one
// unguarded global.
// expect: race
#include <pthread.h>
#include <stdlib.h>

long comparisons;

static int compare(const void *a, const void *b) {
    comparisons++; // RACE
    return *(const int *)a - *(const int *)b;
}

static void *sort_own(void *arg) {
    int values[8] = {5, 3, 8, 1, 9, 2, 7, 4};
    qsort(values, 8, sizeof values[0], compare);
    return arg;
}

int main(void) {
    pthread_t a, b;
    pthread_create(&a, NULL, sort_own, NULL);
    pthread_create(&b, NULL, sort_own, NULL);
    pthread_join(a, NULL);
    pthread_join(b, NULL);
    return 0;
}
