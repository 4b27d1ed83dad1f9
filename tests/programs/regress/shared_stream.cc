// Both accesses are inside libstdc++, but the stream is the program's.
// expect: race
#include <sstream>

#include "pair.h"
#include "turn.h"

std::ostringstream out;

static void *first(void *unused) {
    out << 1; // RACE
    give_turn();
    return unused;
}

static void *second(void *unused) {
    await_turn();
    out << 2; // RACE
    return unused;
}

int main(void) {
    out << 0;
    run_pair(first, second);
}
