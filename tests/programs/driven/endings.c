// Races once, and then ends, or goes on in another process, as its first argument says.
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "racing.h"

RACE_ON(first)
RACE_ON(second)

static void hang_in_fork(void) {
    puts("the fork handler ran");
    pause();
}

static void outlive_parent(void) {
    pid_t parent = getpid();
    if (daemon(1, 0) != 0)
        exit(1);
    while (getppid() == parent)
        usleep(1000);
    race_on_second();
}

// Logs many times what a ring holds, once the test has made the file "go".
static void work_when_told(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    alarm(100);
    for (puts("ready"); access("go", F_OK) != 0;)
        usleep(1000);
    for (int i = 0; i < 100000; i++) {
        pthread_mutex_lock(&lock);
        pthread_mutex_unlock(&lock);
    }
    puts("done");
}

int main(int argc, char **argv) {
    const char *how = argc > 1 ? argv[1] : "";
    setbuf(stdout, NULL);
    if (!strcmp(how, "second"))
        return race_on_second(), 0;
    if (!strcmp(how, "atfork"))
        pthread_atfork(hang_in_fork, NULL, NULL);
    if (!strcmp(how, "work"))
        return work_when_told(), 0;
    if (!strcmp(how, "gs"))
        return (int)syscall(SYS_arch_prctl, ARCH_SET_GS, &how);

    race_on_first();
    char *again[] = {argv[0], "second", NULL}, *no_variables[] = {NULL};
    if (!strcmp(how, "fork") && fork() == 0)
        race_on_second();
    if (!strcmp(how, "exec"))
        execve(argv[0], again, no_variables);
    if (!strcmp(how, "spawn"))
        posix_spawn(&(pid_t){0}, argv[0], NULL, NULL, again, no_variables);
    if (!strcmp(how, "daemon"))
        outlive_parent();
    if (!strcmp(how, "crash"))
        *(volatile int *)8 = 0;
    if (!strcmp(how, "kill"))
        raise(SIGKILL);
    if (!strcmp(how, "_exit"))
        _exit(0);
    if (!strcmp(how, "cleanup"))
        atexit(abort);
    wait(NULL);
    return 0;
}
