// A conditional move always loads, but a value that it drops races with nothing.
// expect: clean
#include "pair.h"

int shared;

static void *first(void *unused) {
    shared = 1;
    return unused;
}

static void *second(void *unused) {
    int value = 0;
    __asm__ volatile("test %0, %0; cmovne %1, %0" : "+r"(value) : "m"(shared) : "cc");
    return unused;
}

int main(void) {
    run_pair(first, second);
}
