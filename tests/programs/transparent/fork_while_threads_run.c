// A busy threaded program forks under pthread_atfork, and wait gives ECHILD when no child is left.
// expect: clean
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(x) ((x) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #x), exit(1)))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long debit, credit;
static void *note;
static int stop;

static void acquire(void) {
    pthread_mutex_lock(&lock);
}
static void release(void) {
    pthread_mutex_unlock(&lock);
}

static void *post(void *arg) {
    for (int done = 0; !done;) {
        void *fresh = malloc(100);
        acquire();
        free(note);
        note = fresh;
        debit--, credit++;
        done = stop;
        release();
        usleep(20);
    }
    return arg;
}

static int child(int index) {
    pthread_t thread;
    stop = 1;
    if (wait(NULL) != -1 || errno != ECHILD)
        return 100;
    if (pthread_create(&thread, NULL, post, NULL) != 0)
        return 101;
    post(NULL);
    pthread_join(thread, NULL);
    return debit + credit == 0 ? index : 102;
}

int main(void) {
    pthread_t threads[3];
    CHECK(wait(NULL) == -1 && errno == ECHILD);
    CHECK(pthread_atfork(acquire, release, release) == 0);
    for (int i = 0; i < 3; i++)
        CHECK(pthread_create(&threads[i], NULL, post, NULL) == 0);
    for (int i = 0; i < 12; i++) {
        int status;
        pid_t pid = fork();
        if (pid == 0)
            _exit(child(i));
        CHECK(pid > 0 && wait(&status) == pid && WIFEXITED(status) && WEXITSTATUS(status) == i);
    }
    CHECK(waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD);
    acquire();
    stop = 1;
    release();
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    puts("12 children saw balanced books");
    return 0;
}
