// Printing resets the width of std::cout, which must not order the threads that print.
// expect: race
#include <iostream>

#include "pair.h"
#include "turn.h"

int count;

static void *first(void *unused) {
    count++; // RACE
    std::cout << "a line\n";
    give_turn();
    return unused;
}

static void *second(void *unused) {
    await_turn();
    std::cout << "a line\n";
    count++; // RACE
    return unused;
}

int main(void) {
    run_pair(first, second);
}
