// Forked children share a robust mutex, and the parent recovers it after each dies holding it.
// expect: clean
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(x) ((x) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #x), exit(1)))

static struct shared {
    pthread_mutex_t lock;
    long counter;
    int half_done;
} * shared;

static void count(void) {
    for (int i = 0; i < 5000; i++) {
        CHECK(pthread_mutex_lock(&shared->lock) == 0);
        shared->counter++;
        CHECK(pthread_mutex_unlock(&shared->lock) == 0);
    }
}

int main(void) {
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutexattr_t attr;
    CHECK(shared != MAP_FAILED && pthread_mutexattr_init(&attr) == 0);
    pthread_mutexattr_setpshared(&attr, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST);
    CHECK(pthread_mutex_init(&shared->lock, &attr) == 0);
    for (int round = 0; round < 4; round++) {
        int fds[2], status;
        char byte;
        CHECK(pipe(fds) == 0);
        pid_t pid = fork();
        CHECK(pid >= 0);
        count();
        if (pid == 0) {
            close(fds[1]);
            CHECK(read(fds[0], &byte, 1) == 1 && pthread_mutex_lock(&shared->lock) == 0);
            shared->half_done = 1;
            _exit(0);
        }
        CHECK(write(fds[1], "x", 1) == 1 && waitpid(pid, &status, 0) == pid && status == 0);
        CHECK(pthread_mutex_lock(&shared->lock) == EOWNERDEAD && shared->half_done);
        shared->half_done = 0;
        CHECK(pthread_mutex_consistent(&shared->lock) == 0 &&
              pthread_mutex_unlock(&shared->lock) == 0);
        close(fds[0]), close(fds[1]);
    }
    printf("counter %ld after 4 recoveries\n", shared->counter);
    return shared->counter != 40000;
}
