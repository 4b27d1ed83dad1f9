// One thread hands plain data to another through the idiom that the argument names. Whether that is
// a race depends on memory orders alone. It is also built as C++.
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
#include <atomic>
using namespace std;
#else
#include <stdatomic.h>
#endif

#define LOAD(order) atomic_load_explicit(&flag, memory_order_##order)
#define STORE(value, order) atomic_store_explicit(&flag, value, memory_order_##order)
#define ADD(order) atomic_fetch_add_explicit(&flag, 1, memory_order_##order)
#define FENCE(order) atomic_thread_fence(memory_order_##order)
#define AWAIT(value, order)      \
    while (LOAD(order) != value) \
    sched_yield()

int payload;
static atomic_int flag;
static const char *writer, *between, *reader;

static int is(const char *one, const char *other) {
    return strcmp(one, other) == 0;
}

/* The flag is 2 once all is done. */
static void *write_payload(void *unused) {
    int value = is(between, "-") ? 2 : 1;
    if (is(writer, "early-fence"))
        FENCE(release);
    payload = 42;
    if (is(writer, "fence"))
        FENCE(release);
    if (is(writer, "release"))
        STORE(value, release);
    else if (is(writer, "seq_cst"))
        STORE(value, seq_cst);
    else if (is(writer, "operator"))
        flag = value;
    else
        STORE(value, relaxed);
    if (is(between, "own-store"))
        STORE(2, relaxed);
    return unused;
}

static void *come_between(void *unused) {
    if (is(between, "-") || is(between, "own-store"))
        return unused;
    AWAIT(1, relaxed);
    if (is(between, "update"))
        ADD(relaxed);
    else
        STORE(2, relaxed);
    return unused;
}

static void *read_payload(void *unused) {
    int wrong = 7;
    if (is(reader, "early-fence"))
        FENCE(acquire);
    AWAIT(2, relaxed);
    if (is(reader, "acquire"))
        AWAIT(2, acquire);
    else if (is(reader, "fence"))
        FENCE(acquire);
    else if (is(reader, "operator"))
        wrong = flag;
    else if (is(reader, "failed-exchange"))
        atomic_compare_exchange_strong_explicit(&flag, &wrong, 0, memory_order_acq_rel,
                                                memory_order_relaxed);
    printf("%d %d\n", payload, wrong);
    return unused;
}

int main(int count, char **arguments) {
    void *(*bodies[])(void *) = {read_payload, come_between, write_payload};
    pthread_t threads[3];
    if (count != 4)
        return 2;
    writer = arguments[1], between = arguments[2], reader = arguments[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, bodies[i], NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
