// A worker fills a result and then writes an eventfd, which main polls and reads before looking at
// the result.
// expect: clean
#include <assert.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

static int done;
long result[4];

static void *compute(void *arg) {
    for (int i = 0; i < 4; i++)
        result[i] = 10 * i;
    eventfd_write(done, 1);
    return arg;
}

int main(void) {
    pthread_t t;
    eventfd_t count;
    done = eventfd(0, EFD_NONBLOCK);
    pthread_create(&t, NULL, compute, NULL);
    struct pollfd watch = {.fd = done, .events = POLLIN};
    while (eventfd_read(done, &count) != 0)
        poll(&watch, 1, -1);
    assert(result[3] == 30);
    pthread_join(t, NULL);
    close(done);
    return 0;
}
