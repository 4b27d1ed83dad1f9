// Gets stuck for certain, in the way that its first argument names.
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <unravel/annotate.h>

static pthread_mutex_t left = PTHREAD_MUTEX_INITIALIZER, right = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold;

static void *left_then_right(void *unused) {
    pthread_mutex_lock(&left);
    pthread_barrier_wait(&both_hold);
    pthread_mutex_lock(&right);
    return unused;
}

static void *right_then_left(void *unused) {
    pthread_mutex_lock(&right);
    pthread_barrier_wait(&both_hold);
    pthread_mutex_lock(&left);
    return unused;
}

static void *take_left(void *unused) {
    pthread_mutex_lock(&left);
    return unused;
}

static void *await_signal(void *unused) {
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    for (pthread_mutex_lock(&left);;)
        pthread_cond_wait(&never, &left);
    return unused;
}

// glibc sets the lock word to 2 when a thread is about to sleep on it.
static void await_waiter(pthread_mutex_t *mutex) {
    unravel_ignore_accesses_begin();
    while (__atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED) != 2)
        usleep(1000);
    unravel_ignore_accesses_end();
}

static pthread_t start(void *(*routine)(void *)) {
    pthread_t thread;
    pthread_create(&thread, NULL, routine, NULL);
    return thread;
}

static void idle(void) {
    puts("ready");
    fflush(stdout);
    alarm(100);
    for (;;)
        pause();
}

int main(int argc, char **argv) {
    const char *how = argv[argc - 1];
    pthread_barrier_init(&both_hold, NULL, 2);
    if (!strcmp(how, "cycle")) { // main is not part of it
        start(left_then_right);
        start(right_then_left);
        await_waiter(&left);
        await_waiter(&right);
        idle();
    }
    if (!strcmp(how, "condition"))
        pthread_join(start(await_signal), NULL);
    if (!strcmp(how, "barrier"))
        pthread_barrier_wait(&both_hold);
    if (!strcmp(how, "semaphore")) {
        sem_t empty;
        sem_init(&empty, 0, 0);
        sem_wait(&empty);
    }

    pthread_mutex_lock(&left);
    pthread_t waiter = start(take_left);
    await_waiter(&left);
    if (!strcmp(how, "join"))
        pthread_join(waiter, NULL);
    if (!strcmp(how, "idle")) // main could still unlock, so nothing proves a deadlock
        idle();
    return 0;
}
