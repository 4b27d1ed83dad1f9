// Each of these hands one value over through the kernel.
// expect: clean
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/signalfd.h>

#include "pair.h"

int event, event_copy, signals, semaphores, queue;
int values[4];

static void *first(void *unused) {
    values[0] = 1;
    eventfd_write(event, 1);
    values[1] = 2;
    kill(getpid(), SIGUSR1);
    values[2] = 3;
    semop(semaphores, &(struct sembuf){.sem_op = 1}, 1);
    values[3] = 4;
    msgsnd(queue, &(long){1}, 0, 0);
    return unused;
}

static void *second(void *unused) {
    if (eventfd_read(event_copy, &(eventfd_t){0}) == 0)
        printf("%d\n", values[0]);
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof info) > 0)
        printf("%d\n", values[1]);
    if (semop(semaphores, &(struct sembuf){.sem_op = -1}, 1) == 0)
        printf("%d\n", values[2]);
    if (msgrcv(queue, &(long){0}, 0, 0, 0) == 0)
        printf("%d\n", values[3]);
    return unused;
}

int main(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    signals = signalfd(-1, &set, 0);
    event = eventfd(0, 0);
    event_copy = dup(event);
    semaphores = semget(IPC_PRIVATE, 1, 0600);
    queue = msgget(IPC_PRIVATE, 0600);
    run_pair(first, second);
    semctl(semaphores, 0, IPC_RMID);
    msgctl(queue, IPC_RMID, NULL);
}
