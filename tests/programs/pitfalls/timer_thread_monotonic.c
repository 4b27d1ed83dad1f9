// SIGEV_THREAD timer callbacks call sched_getcpu and wake a condition that uses CLOCK_MONOTONIC.
// expect: clean
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define CHECK(x) ((x) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #x), exit(1)))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t fired;
static int ticks;

// Runs in a thread that the C library creates without going through the pthread_create symbol.
static void on_timer(union sigval value) {
    cpu_set_t allowed;
    int cpu = sched_getcpu();
    CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0 && cpu >= 0 &&
          CPU_ISSET(cpu, &allowed));
    pthread_mutex_lock(&lock);
    ticks += value.sival_int;
    pthread_cond_signal(&fired);
    pthread_mutex_unlock(&lock);
}

static long now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static int wait_until(long ns) {
    return pthread_cond_timedwait(&fired, &lock,
                                  &(struct timespec){ns / 1000000000, ns % 1000000000});
}

int main(void) {
    pthread_condattr_t attr;
    pthread_condattr_init(&attr);
    CHECK(pthread_condattr_setclock(&attr, CLOCK_MONOTONIC) == 0);
    CHECK(pthread_cond_init(&fired, &attr) == 0);
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD,
                             .sigev_notify_function = on_timer,
                             .sigev_value.sival_int = 1};
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    pthread_mutex_lock(&lock);
    long deadline = now_ns() + 20000000;
    int result;
    while ((result = wait_until(deadline)) == 0)
        continue;
    CHECK(result == ETIMEDOUT && now_ns() >= deadline);
    for (int goal = 1; goal <= 20; goal++) {
        CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1000000}, NULL) ==
              0);
        while (ticks < goal)
            CHECK(wait_until(now_ns() + 600000000000) == 0);
    }
    printf("one timeout, then %d ticks\n", ticks);
    CHECK(ticks == 20);
    pthread_mutex_unlock(&lock);
    return timer_delete(timer) != 0;
}
