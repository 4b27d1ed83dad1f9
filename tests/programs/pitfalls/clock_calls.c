// Each counter is guarded only by one of the calls that take a clock.
// expect: clean
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t arrived = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static sem_t semaphore;
static struct timespec later;
long by_mutex, by_rwlock, by_semaphore, by_join;

static void *count(void *unused) {
    pthread_mutex_clocklock(&mutex, CLOCK_MONOTONIC, &later);
    by_mutex++;
    pthread_cond_signal(&arrived);
    while (by_mutex < 2)
        pthread_cond_clockwait(&arrived, &mutex, CLOCK_MONOTONIC, &later);
    pthread_mutex_unlock(&mutex);

    pthread_rwlock_clockrdlock(&rwlock, CLOCK_MONOTONIC, &later);
    long seen = by_rwlock;
    pthread_rwlock_unlock(&rwlock);
    pthread_rwlock_clockwrlock(&rwlock, CLOCK_MONOTONIC, &later);
    by_rwlock += seen;
    pthread_rwlock_unlock(&rwlock);

    sem_clockwait(&semaphore, CLOCK_MONOTONIC, &later);
    by_semaphore++;
    sem_post(&semaphore);
    return unused;
}

static void *count_and_finish(void *unused) {
    count(unused);
    by_join = 1;
    return unused;
}

int main(void) {
    clock_gettime(CLOCK_MONOTONIC, &later);
    later.tv_sec += 3600;
    sem_init(&semaphore, 0, 1);
    pthread_t other;
    pthread_create(&other, NULL, count_and_finish, NULL);
    count(NULL);
    pthread_clockjoin_np(other, NULL, CLOCK_MONOTONIC, &later);
    return by_join + by_semaphore != 3;
}
