// Main calls pthread_exit, a worker joins it, and the last thread to end runs the atexit handler.
// expect: clean
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CHECK(x) ((x) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #x), exit(1)))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_t chain[5];
static pthread_key_t key;
static int steps;

static void step(const char *who, int expected) {
    pthread_mutex_lock(&lock);
    CHECK(steps++ == expected);
    printf("step %d: %s\n", expected, who);
    pthread_mutex_unlock(&lock);
}

static void drop_key(void *value) {
    step(value, 0);
}

static void at_end(void) {
    pthread_mutex_lock(&lock);
    if (steps != 5)
        _exit(1);
    puts("atexit handler ran last");
    pthread_mutex_unlock(&lock);
}

static void *follow(void *arg) {
    intptr_t index = (intptr_t)arg;
    void *result;
    CHECK(pthread_join(chain[index - 1], &result) == 0 && (intptr_t)result == index + 99);
    step("worker", index);
    return (void *)(index + 100);
}

int main(void) {
    atexit(at_end);
    CHECK(pthread_key_create(&key, drop_key) == 0);
    pthread_setspecific(key, "key destructor of main");
    chain[0] = pthread_self();
    for (intptr_t i = 1; i < 5; i++)
        CHECK(pthread_create(&chain[i], NULL, follow, (void *)i) == 0);
    pthread_detach(chain[4]);
    pthread_exit((void *)100);
}
