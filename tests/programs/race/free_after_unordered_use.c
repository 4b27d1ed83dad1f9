// Main frees an object after a sleep rather than a join, so the free is not ordered after the
// worker's read.
// expect: race
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

struct request {
    long header[4];
    long length;
};

long bytes_seen;

static void *account(void *arg) {
    struct request *request = arg;
    bytes_seen = request->length; // RACE
    return NULL;
}

int main(void) {
    struct request *request = calloc(1, sizeof *request);
    pthread_t t;
    pthread_create(&t, NULL, account, request);
    usleep(20000);
    free(request); // RACE
    pthread_join(t, NULL);
    return 0;
}
