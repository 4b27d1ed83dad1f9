// A thread started in a constructor keeps errno across lock calls and is still running at exit.
// expect: clean
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CHECK(x) ((x) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #x), exit(1)))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progressed = PTHREAD_COND_INITIALIZER;
static long beats;
static int stage;

static void *beat(void *arg) {
    for (int mark = 1000;; mark = 1000 + (mark + 1) % 500) {
        errno = mark;
        pthread_mutex_lock(&lock);
        beats++;
        pthread_cond_broadcast(&progressed);
        pthread_mutex_unlock(&lock);
        if (*(volatile int *)&errno != mark)
            _exit(2);
        usleep(50);
    }
    return arg;
}

static void await_beats(const char *where, int expected_stage) {
    errno = EDOM;
    pthread_mutex_lock(&lock);
    for (long goal = beats + 50; beats < goal;)
        pthread_cond_wait(&progressed, &lock);
    pthread_mutex_unlock(&lock);
    if (*(volatile int *)&errno != EDOM || stage++ != expected_stage)
        _exit(3);
    printf("still beating in %s\n", where);
}

static void at_end(void) {
    await_beats("an atexit handler", 2);
}

__attribute__((constructor)) static void start(void) {
    for (int i = 0; i < 2; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, beat, NULL) == 0 && pthread_detach(thread) == 0);
    }
    await_beats("a constructor", 0);
}

__attribute__((destructor)) static void finish(void) {
    await_beats("a destructor", 3);
}

int main(void) {
    atexit(at_end);
    await_beats("main", 1);
    exit(0);
}
