// A conditional move that keeps its value is a read.
// expect: race
#include "pair.h"

int shared;

static void *first(void *unused) {
    shared = 1; // RACE
    return unused;
}

static void *second(void *unused) {
    int value = 1;
    __asm__ volatile("test %0, %0; cmovne %1, %0" : "+r"(value) : "m"(shared) : "cc"); // RACE
    return unused;
}

int main(void) {
    run_pair(first, second);
}
