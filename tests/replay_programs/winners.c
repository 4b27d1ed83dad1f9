/* Prints the order in which its threads got past the kind of object that argv[1] names. Real
 * jitter makes that differ from run to run, and a replay cannot restore the jitter. */
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <x86intrin.h>

enum { THREADS = 4, ROUNDS = 12 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t semaphore;
static int tokens, wins;
static char order[2 * THREADS * ROUNDS + 1], seen[THREADS][2 * ROUNDS + 1];

static void jitter(void) {
    usleep(1 + __rdtsc() / 64 % 300);
}

static void win(int self) {
    order[wins++] = 'a' + self;
    jitter();
}

static struct timespec soon(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    time.tv_nsec += 150000;
    return (struct timespec){time.tv_sec + time.tv_nsec / 1000000000, time.tv_nsec % 1000000000};
}

static int by_mutex(int self) {
    pthread_mutex_lock(&mutex);
    win(self);
    return pthread_mutex_unlock(&mutex);
}

static int by_condition(int self) {
    int waits = 0;
    pthread_mutex_lock(&mutex);
    if (self < THREADS / 2) {
        tokens++;
        pthread_cond_signal(&condition);
    } else {
        for (; !tokens; waits++)
            pthread_cond_wait(&condition, &mutex);
        tokens--;
    }
    win(self);
    pthread_mutex_unlock(&mutex);
    return waits;
}

static int by_rwlock(int self) {
    (self % 2 ? pthread_rwlock_rdlock : pthread_rwlock_wrlock)(&rwlock);
    int before = wins;
    if (self % 2 == 0)
        win(self);
    pthread_rwlock_unlock(&rwlock);
    return before;
}

static int by_semaphore(int self) {
    if (self % 2 ? sem_trywait(&semaphore) : sem_wait(&semaphore))
        return 1;
    win(self);
    return sem_post(&semaphore);
}

static int by_trylock(int self) {
    if (pthread_mutex_trylock(&mutex))
        return 1;
    win(self);
    return pthread_mutex_unlock(&mutex);
}

static int by_timeout(int self) {
    struct timespec deadline = soon();
    if (pthread_mutex_timedlock(&mutex, &deadline))
        return 2;
    win(self);
    pthread_cond_signal(&condition);
    deadline = soon();
    int timed_out = pthread_cond_timedwait(&condition, &mutex, &deadline) != 0;
    pthread_mutex_unlock(&mutex);
    return timed_out;
}

static int until_killed(int self) {
    pthread_mutex_lock(&mutex);
    write(STDOUT_FILENO, &"abcd"[self], 1);
    if (++wins == THREADS * ROUNDS / 2) {
        write(STDOUT_FILENO, "!", 1);
        pause();
    }
    return pthread_mutex_unlock(&mutex);
}

static int (*contend)(int self);

static void *work(void *argument) {
    int self = (int)(long)argument;
    pthread_barrier_wait(&barrier);
    for (int round = 0; round < ROUNDS; round++) {
        jitter();
        sprintf(&seen[self][2 * round], "%02d", contend(self) % 100);
    }
    return NULL;
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        int (*contend)(int self);
    } kinds[] = {{"mutex", by_mutex},         {"condition", by_condition}, {"rwlock", by_rwlock},
                 {"semaphore", by_semaphore}, {"trylock", by_trylock},     {"timeout", by_timeout},
                 {"killed", until_killed}};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (argc > 1 && strcmp(argv[1], kinds[i].name) == 0)
            contend = kinds[i].contend;
    sem_init(&semaphore, 0, 1);
    pthread_barrier_init(&barrier, NULL, THREADS);
    pthread_t threads[THREADS];
    for (long i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("%s %s %s %s %s\n", order, seen[0], seen[1], seen[2], seen[3]);
}
