// The program closes every descriptor, changes folder and claims the highest numbers with dup2.
// expect: clean
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHECK(x) ((x) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #x), exit(1)))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long counter;

static void *count(void *arg) {
    for (int i = 0; i < 20000; i++) {
        pthread_mutex_lock(&lock);
        counter++;
        pthread_mutex_unlock(&lock);
    }
    return arg;
}

static void count_in_two_threads(void) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, count, NULL) == 0);
    count(NULL);
    pthread_join(thread, NULL);
}

int main(void) {
    char folder[] = "/tmp/descriptors-XXXXXX";
    struct rlimit limit;
    struct stat info;
    count_in_two_threads();
    CHECK(close_range(3, ~0u, 0) == 0);
    CHECK(mkdtemp(folder) && chdir(folder) == 0);
    int log = open("log", O_CREAT | O_WRONLY | O_APPEND, 0600);
    CHECK(unlink("log") == 0 && chdir("/") == 0 && rmdir(folder) == 0);
    CHECK(log == 3 && getrlimit(RLIMIT_NOFILE, &limit) == 0);
    int top = limit.rlim_cur < 65536 ? limit.rlim_cur : 65536, copies = 0;
    for (int fd = 4; fd < top; fd++) {
        if (fd > 1024 && fd < top - 64)
            continue;
        CHECK(dup2(log, fd) == fd && write(fd, "x", 1) == 1);
        copies++;
    }
    count_in_two_threads();
    // Nothing but the program has written to the file, whatever number it went by.
    CHECK(fstat(log, &info) == 0 && info.st_size == copies);
    closefrom(3);
    CHECK(fcntl(top - 1, F_GETFD) == -1 && dup(1) == 3);
    count_in_two_threads();
    printf("counter %ld\n", counter);
    return counter != 120000;
}
