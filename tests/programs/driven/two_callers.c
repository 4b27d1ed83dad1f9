// One function races on two counters, each time for a different caller.
#include <pthread.h>

long hits, balance;

static void bump(long *counter) {
    ++*counter;
}

static void *count_hit(void *unused) {
    bump(&hits);
    return unused;
}

static void *pay_in(void *unused) {
    bump(&balance);
    return unused;
}

static void run_twice(void *(*routine)(void *)) {
    pthread_t other;
    pthread_create(&other, NULL, routine, NULL);
    routine(NULL);
    pthread_join(other, NULL);
}

int main(void) {
    run_twice(count_hit);
    run_twice(pay_in);
    return 0;
}
