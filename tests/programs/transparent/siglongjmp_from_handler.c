// Handlers for SIGFPE, SIGILL and a raised signal leave by siglongjmp while a mutex is held.
// expect: clean
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(x) ((x) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #x), exit(1)))

static _Thread_local sigjmp_buf recover;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int recovered;

static void escape(int sig) {
    siglongjmp(recover, sig);
}

__attribute__((noinline)) static void provoke(int sig) {
    int low = 1, high = 0;
    if (sig == SIGFPE)
        __asm__ volatile("idivl %2" : "+a"(low), "+d"(high) : "c"(0) : "cc");
    if (sig == SIGILL)
        __asm__ volatile("ud2");
    if (sig == SIGUSR1)
        raise(sig);
}

static int attempt(int sig) {
    switch (sigsetjmp(recover, 1)) {
    case 0:
        provoke(sig);
        return 0;
    case SIGFPE:
        return SIGFPE;
    case SIGILL:
        return SIGILL;
    case SIGUSR1:
        return SIGUSR1;
    default:
        return -1;
    }
}

static const int signals[] = {SIGFPE, SIGILL, SIGUSR1};

static void *work(void *arg) {
    for (int i = 0; i < 300; i++) {
        sigset_t mask;
        pthread_mutex_lock(&lock);
        CHECK(attempt(signals[i % 3]) == signals[i % 3]);
        recovered++;
        pthread_mutex_unlock(&lock);
        pthread_sigmask(SIG_BLOCK, NULL, &mask);
        CHECK(!sigismember(&mask, signals[i % 3]));
    }
    return arg;
}

int main(void) {
    struct sigaction action = {.sa_handler = escape};
    for (int i = 0; i < 3; i++)
        CHECK(sigaction(signals[i], &action, NULL) == 0);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work, NULL) == 0);
    work(NULL);
    pthread_join(thread, NULL);
    printf("recovered %d times\n", recovered);
    return recovered != 600;
}
