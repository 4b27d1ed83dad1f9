// Publishes two payloads behind a flag, to one reader or two. Build with -DSTORE=, -DLOAD= and
// -DREADERS=. It is also built as C++.
#include <assert.h>
#include <pthread.h>

#ifdef __cplusplus
#include <atomic>
using namespace std;
#else
#include <stdatomic.h>
#endif

static atomic_int first, second;
static atomic_bool ready;

static void *publish(void *unused) {
    atomic_store_explicit(&first, 7, memory_order_relaxed);
    atomic_store_explicit(&second, 9, memory_order_relaxed);
    atomic_store_explicit(&ready, 1, STORE);
    return unused;
}

static void *read_first(void *unused) {
    if (atomic_load_explicit(&ready, LOAD))
        assert(atomic_load_explicit(&first, memory_order_relaxed) == 7);
    return unused;
}

static void *read_second(void *unused) {
    if (atomic_load_explicit(&ready, LOAD))
        assert(atomic_load_explicit(&second, memory_order_relaxed) == 9);
    return unused;
}

int main(void) {
    void *(*bodies[])(void *) = {publish, read_first, read_second};
    pthread_t threads[3];
    for (int i = 0; i <= READERS; i++)
        pthread_create(&threads[i], NULL, bodies[i], NULL);
    for (int i = 0; i <= READERS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
