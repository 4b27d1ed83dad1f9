/* Two orders take from one stock. A delay between reading and writing it makes a parallel run lose
 * an update, or given any argument sell what it has only checked. */
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <x86intrin.h>

pthread_mutex_t stock_lock = PTHREAD_MUTEX_INITIALIZER;
int stock = 10;

/* Takes real time, yet is no point at which a replay switches threads. */
static void dawdle(void) {
    if (!getenv("SHOP_IS_BUSY"))
        return;
    for (unsigned long long start = __rdtsc(); __rdtsc() - start < 400000000;)
        continue;
}

static void *pick(void *order) {
    int wanted = (int)(long)order;
    // BEFORE
    int left = stock;
    dawdle();
    // BETWEEN
    stock = left - wanted;
    // AFTER
    return NULL;
}

static void *book(void *order) {
    if (stock >= 10) {
        dawdle();
        pthread_mutex_lock(&stock_lock);
        stock -= 7;
        pthread_mutex_unlock(&stock_lock);
    }
    return order;
}

int main(int argc, char **argv) {
    (void)argv;
    pthread_t first, second;
    pthread_create(&first, NULL, argc > 1 ? book : pick, (void *)3);
    pthread_create(&second, NULL, argc > 1 ? book : pick, (void *)4);
    pthread_join(first, NULL);
    pthread_join(second, NULL);
    assert(stock == 3);
}
