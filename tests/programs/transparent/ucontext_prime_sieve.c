// Each of two threads runs a prime sieve as a chain of makecontext coroutines on heap stacks.
// expect: clean
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

#define CHECK(x) ((x) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #x), exit(1)))

enum { STAGES = 60, STACK = 64 * 1024 };

static _Thread_local struct stage {
    ucontext_t self, caller;
    void *stack;
    int value;
} * stages;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long total;

static int pull(int index) {
    CHECK(swapcontext(&stages[index].caller, &stages[index].self) == 0);
    return stages[index].value;
}

static void filter(int index, int prime) {
    for (int counter = 2;; counter++) {
        int value = index == 0 ? counter : pull(index - 1);
        if (index != 0 && value % prime == 0)
            continue;
        stages[index].value = value;
        CHECK(swapcontext(&stages[index].self, &stages[index].caller) == 0);
    }
}

static void start(int index, int prime) {
    struct stage *stage = &stages[index];
    CHECK(getcontext(&stage->self) == 0 && (stage->stack = malloc(STACK)));
    stage->self.uc_stack = (stack_t){.ss_sp = stage->stack, .ss_size = STACK};
    stage->self.uc_link = NULL;
    makecontext(&stage->self, (void (*)(void))filter, 2, index, prime);
}

static void *sieve(void *arg) {
    CHECK(stages = calloc(STAGES, sizeof *stages));
    for (int i = 0, prime = 0; i < STAGES; i++) {
        start(i, prime);
        prime = pull(i);
        pthread_mutex_lock(&lock);
        total += prime;
        pthread_mutex_unlock(&lock);
    }
    for (int i = 0; i < STAGES; i++)
        free(stages[i].stack);
    free(stages);
    return arg;
}

int main(void) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, sieve, NULL) == 0);
    sieve(NULL);
    pthread_join(thread, NULL);
    printf("sum of the first %d primes: %ld\n", STAGES, total / 2);
    return total != 2 * 7699;
}
