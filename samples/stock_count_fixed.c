// A mutex makes each picker's read and write one step, so 10 less 3 and 4 always leaves 3.
// expect: clean
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>

struct order {
    const char *picker;
    int quantity;
};

static int stock = 10;
static pthread_mutex_t stock_lock = PTHREAD_MUTEX_INITIALIZER;

static void *pick(void *argument) {
    const struct order *order = argument;
    pthread_setname_np(pthread_self(), order->picker);
    pthread_mutex_lock(&stock_lock);
    stock -= order->quantity;
    pthread_mutex_unlock(&stock_lock);
    return NULL;
}

int main(void) {
    pthread_t ada, ben;
    pthread_create(&ada, NULL, pick, &(struct order){"ada", 3});
    pthread_create(&ben, NULL, pick, &(struct order){"ben", 4});
    pthread_join(ada, NULL);
    pthread_join(ben, NULL);
    printf("%d left\n", stock);
    return stock != 3;
}
