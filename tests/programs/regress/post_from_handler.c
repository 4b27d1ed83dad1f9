// The only thread waits on a semaphore for a second, which is no deadlock: a handler posts it.
// expect: clean
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

sem_t rung;

static void ring(int unused) {
    sem_post(&rung);
}

int main(void) {
    sem_init(&rung, 0, 0);
    signal(SIGALRM, ring);
    alarm(1);
    while (sem_wait(&rung) != 0)
        continue;
}
