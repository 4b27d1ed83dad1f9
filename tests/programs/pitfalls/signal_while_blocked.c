// A handler has to run while its thread is blocked in a futex, a mutex or select: main releases
// none of them before it has.
// expect: clean
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <unistd.h>

static sem_t handled;
static atomic_int word;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int ends[2];

static void handle(int number) {
    (void)number;
    sem_post(&handled);
}

static void *in_futex(void *unused) {
    while (!word)
        syscall(SYS_futex, &word, FUTEX_WAIT, 0, NULL);
    return unused;
}

static void *in_mutex(void *unused) {
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    return unused;
}

static void *in_select(void *unused) {
    fd_set readable;
    do {
        FD_ZERO(&readable);
        FD_SET(ends[0], &readable);
    } while (select(ends[0] + 1, &readable, NULL, NULL, NULL) != 1);
    return unused;
}

int main(void) {
    void *(*const ways[])(void *) = {in_futex, in_mutex, in_select};
    pthread_t threads[3];
    sem_init(&handled, 0, 0);
    signal(SIGUSR1, handle);
    if (pipe(ends) != 0)
        return 1;
    pthread_mutex_lock(&mutex);
    for (int i = 0; i < 3; i++) {
        pthread_create(&threads[i], NULL, ways[i], NULL);
        usleep(30000);
        pthread_kill(threads[i], SIGUSR1);
        sem_wait(&handled);
    }
    word = 1;
    syscall(SYS_futex, &word, FUTEX_WAKE, 1);
    pthread_mutex_unlock(&mutex);
    close(ends[1]);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
