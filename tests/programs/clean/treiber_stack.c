// Two threads push onto a Treiber stack while main pops; nodes are published by CAS and one popper
// cannot suffer ABA.
// expect: clean
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

struct node {
    struct node *next;
    int value;
};

static _Atomic(struct node *) top;

static void *push_many(void *arg) {
    for (int i = 1; i <= 50; i++) {
        struct node *node = malloc(sizeof *node);
        struct node *old = atomic_load_explicit(&top, memory_order_relaxed);
        node->value = i;
        do
            node->next = old;
        while (!atomic_compare_exchange_weak(&top, &old, node));
    }
    return arg;
}

static struct node *pop(void) {
    struct node *node = atomic_load_explicit(&top, memory_order_acquire);
    while (node && !atomic_compare_exchange_weak(&top, &node, node->next))
        continue;
    return node;
}

int main(void) {
    pthread_t a, b;
    int sum = 0;
    pthread_create(&a, NULL, push_many, NULL);
    pthread_create(&b, NULL, push_many, NULL);
    for (int i = 0; i < 100; i++) {
        struct node *node;
        while (!(node = pop()))
            sched_yield();
        sum += node->value;
        free(node);
    }
    pthread_join(a, NULL);
    pthread_join(b, NULL);
    assert(sum == 2550);
    return 0;
}
