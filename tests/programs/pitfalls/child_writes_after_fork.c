// Threads have read a global and are not yet joined when the process forks. The child writes its
// own copy.
// expect: clean
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

long verbosity = 1;

static void *look(void *unused) {
    return (char *)unused + verbosity;
}

int main(void) {
    pthread_t readers[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&readers[i], NULL, look, NULL);
    usleep(50000);
    if (fork() == 0) {
        verbosity = 0;
        _exit(look(NULL) != NULL);
    }
    int status;
    wait(&status);
    for (int i = 0; i < 3; i++)
        pthread_join(readers[i], NULL);
    return status;
}
