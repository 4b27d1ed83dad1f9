/* Two threads add to a counter with no lock, argv[1] times each. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static volatile long counter;

static void *count(void *rounds) {
    for (long i = 0; i < (long)rounds; i++)
        counter++;
    printf("a thread is done\n");
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, count, (void *)atol(argv[argc - 1]));
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    printf("%ld\n", counter);
}
