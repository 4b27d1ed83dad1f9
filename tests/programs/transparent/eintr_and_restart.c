// Blocking calls fail with EINTR under a plain handler, and read restarts under SA_RESTART.
// expect: clean
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CHECK(x) ((x) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #x), exit(1)))

static int fds[2];
static pthread_t sleeper;
static atomic_int stop, feed_in;

// The handler itself supplies the byte, so it has to run while read is still blocked.
static void on_signal(int sig) {
    if (feed_in > 0 && --feed_in == 0 && write(fds[1], "x", 1) != 1)
        _exit(2);
}

static void *pester(void *arg) {
    while (!stop) {
        CHECK(pthread_kill(sleeper, SIGUSR1) == 0);
        usleep(2000);
    }
    return arg;
}

static void install(int flags) {
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = flags};
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
}

int main(void) {
    char byte;
    sem_t empty;
    pthread_t thread;
    struct timespec left = {0};
    CHECK(pipe(fds) == 0 && sem_init(&empty, 0, 0) == 0);
    install(0);
    sleeper = pthread_self();
    CHECK(pthread_create(&thread, NULL, pester, NULL) == 0);
    CHECK(read(fds[0], &byte, 1) == -1 && errno == EINTR);
    CHECK(sem_wait(&empty) == -1 && errno == EINTR);
    CHECK(nanosleep(&(struct timespec){.tv_sec = 100}, &left) == -1 && errno == EINTR);
    CHECK(left.tv_sec > 0 && left.tv_sec <= 100);
    puts("read, sem_wait and nanosleep were interrupted");

    install(SA_RESTART);
    feed_in = 10;
    CHECK(read(fds[0], &byte, 1) == 1 && byte == 'x');
    CHECK(poll(&(struct pollfd){.fd = fds[0], .events = POLLIN}, 1, -1) == -1 && errno == EINTR);
    stop = 1;
    CHECK(pthread_join(thread, NULL) == 0);
    puts("read was restarted and poll was not");
    return 0;
}
