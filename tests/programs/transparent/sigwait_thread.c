// Every thread blocks all signals and one collects those sent to the process with sigwaitinfo.
// expect: clean
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CHECK(x) ((x) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #x), exit(1)))

static sigset_t wanted;
static sem_t handled;
static long payload, plain;

static void *collect(void *arg) {
    for (;;) {
        siginfo_t info;
        int sig = sigwaitinfo(&wanted, &info);
        CHECK(sig > 0 && info.si_pid == getpid());
        if (sig == SIGTERM)
            return arg;
        if (sig >= SIGRTMIN)
            payload += info.si_value.sival_int;
        else
            plain++;
        sem_post(&handled);
    }
}

int main(void) {
    // Any thread that left one of these unblocked would end the process.
    const int ordinary[] = {SIGHUP, SIGINT, SIGUSR1, SIGUSR2, SIGPROF, SIGALRM, SIGPIPE, SIGIO};
    sigset_t all;
    sigfillset(&all);
    CHECK(pthread_sigmask(SIG_SETMASK, &all, NULL) == 0 && sem_init(&handled, 0, 0) == 0);
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGTERM);
    for (int i = 0; i < 8; i++)
        sigaddset(&wanted, ordinary[i]);
    for (int i = 0; i < 30; i++)
        sigaddset(&wanted, SIGRTMIN + i);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, collect, NULL) == 0);
    for (int i = 0; i < 80; i++) {
        CHECK(kill(getpid(), ordinary[i % 8]) == 0);
        CHECK(sem_wait(&handled) == 0);
    }
    for (int i = 0; i < 300; i++)
        CHECK(sigqueue(getpid(), SIGRTMIN + i % 30, (union sigval){.sival_int = i}) == 0);
    for (int i = 0; i < 300; i++)
        CHECK(sem_wait(&handled) == 0);
    CHECK(kill(getpid(), SIGTERM) == 0 && pthread_join(thread, NULL) == 0);
    printf("%ld plain signals, queued payload %ld\n", plain, payload);
    return plain != 80 || payload != 299 * 300 / 2;
}
