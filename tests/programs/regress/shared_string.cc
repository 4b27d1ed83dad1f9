// Two threads append to one string, whose code is in libstdc++.
// expect: race
#include <string>

#include "pair.h"
#include "turn.h"

std::string *text = new std::string;

static void *first(void *unused) {
    text->append("first"); // RACE
    give_turn();
    return unused;
}

static void *second(void *unused) {
    await_turn();
    text->append("second"); // RACE
    return unused;
}

int main(void) {
    text->reserve(100);
    run_pair(first, second);
}
