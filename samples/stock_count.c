// A lost update. Two pickers take 3 and 4 from a stock of 10, which should leave 3. If both read
// 10 before either writes, one order is forgotten.
// expect: race
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>

struct order {
    const char *picker;
    int quantity;
};

static int stock = 10;

static void *pick(void *argument) {
    const struct order *order = argument;
    pthread_setname_np(pthread_self(), order->picker);
    stock -= order->quantity; // RACE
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
