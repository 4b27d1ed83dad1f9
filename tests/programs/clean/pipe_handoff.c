// Heap objects are handed over by writing their address to a pipe, so the reader sees them only
// after they are filled.
// expect: clean
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static int fds[2];

static void *produce(void *arg) {
    for (int i = 1; i <= 20; i++) {
        int *item = malloc(sizeof *item);
        *item = i;
        if (write(fds[1], &item, sizeof item) != sizeof item)
            abort();
    }
    close(fds[1]);
    return arg;
}

int main(void) {
    pthread_t t;
    int *item, sum = 0;
    if (pipe(fds) != 0)
        return 2;
    pthread_create(&t, NULL, produce, NULL);
    while (read(fds[0], &item, sizeof item) == sizeof item) {
        sum += *item;
        free(item);
    }
    pthread_join(t, NULL);
    assert(sum == 210);
    return 0;
}
