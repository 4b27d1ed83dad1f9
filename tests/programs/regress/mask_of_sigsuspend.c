// A handler that interrupts sigsuspend runs under the mask of the wait.
// expect: clean
#include <signal.h>
#include <stdio.h>

static void show_mask(int unused) {
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    printf("%d\n", sigismember(&mask, SIGUSR2));
}

int main(void) {
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    signal(SIGUSR1, show_mask);
    sigprocmask(SIG_BLOCK, &all, NULL);
    raise(SIGUSR1);
    sigsuspend(&none);
}
