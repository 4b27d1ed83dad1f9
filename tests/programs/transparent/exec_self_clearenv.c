// The program execs itself three times with a thread still running, clearing its environment first.
// expect: clean
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(x) ((x) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #x), exit(1)))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t holding;

static void *hold_forever(void *arg) {
    pthread_mutex_lock(&lock);
    sem_post(&holding);
    for (;;)
        pause();
    return arg;
}

int main(int argc, char **argv) {
    int generation = argc == 3 ? atoi(argv[1]) : 0;
    if (generation > 0) {
        CHECK(strcmp(argv[0], "renamed") == 0 && atoi(argv[2]) == getpid());
        CHECK(getenv("GENERATION") && strcmp(getenv("GENERATION"), argv[1]) == 0);
        CHECK(!getenv("DISCARDED") && !getenv("HOME"));
    }
    printf("generation %d\n", generation);
    if (generation == 3)
        return 0;

    char next[16], pid[16];
    snprintf(next, sizeof next, "%d", generation + 1);
    snprintf(pid, sizeof pid, "%d", getpid());
    CHECK(setenv("DISCARDED", "yes", 1) == 0 && clearenv() == 0);
    pthread_t thread;
    CHECK(setenv("GENERATION", next, 1) == 0 && sem_init(&holding, 0, 0) == 0);
    CHECK(pthread_create(&thread, NULL, hold_forever, NULL) == 0 && sem_wait(&holding) == 0);
    CHECK(fflush(stdout) == 0 && chdir("/") == 0);
    execl("/proc/self/exe", "renamed", next, pid, (char *)NULL);
    return 1;
}
