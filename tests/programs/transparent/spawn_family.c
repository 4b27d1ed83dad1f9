// A thread starts children through vfork, posix_spawn, system and popen, and some fail to exec.
// expect: clean
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(x) ((x) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #x), exit(1)))

static int exit_code(pid_t pid) {
    int status;
    CHECK(pid > 0 && waitpid(pid, &status, 0) == pid && WIFEXITED(status));
    return WEXITSTATUS(status);
}

static pid_t by_vfork(const char *path, char *const argv[]) {
    pid_t pid = vfork();
    if (pid == 0) {
        execv(path, argv);
        _exit(127);
    }
    return pid;
}

static void *launch(void *arg) {
    char *argv[] = {"sh", "-c", "exit 7", NULL}, line[32];
    pid_t pid;
    CHECK(exit_code(by_vfork("/bin/sh", argv)) == 7);
    CHECK(exit_code(by_vfork("", argv)) == 127);
    puts("vfork");
    CHECK(posix_spawn(&pid, "/bin/sh", NULL, NULL, argv, environ) == 0 && exit_code(pid) == 7);
    // The error comes back through memory that the child shares with its parent.
    CHECK(posix_spawn(&pid, "/dev/null/missing", NULL, NULL, argv, environ) == ENOTDIR);
    puts("posix_spawn");
    int status = system("exit 9");
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 9);
    status = system("kill -TERM $$");
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
    puts("system");
    FILE *output = popen("echo $((6 * 7)) 2>&1", "r");
    CHECK(output && fgets(line, sizeof line, output) && strcmp(line, "42\n") == 0);
    CHECK(fgetc(output) == EOF && pclose(output) == 0);
    puts("popen");
    return arg;
}

int main(void) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, launch, NULL) == 0 && pthread_join(thread, NULL) == 0);
    CHECK(wait(NULL) == -1 && errno == ECHILD);
    return 0;
}
