// Threads may share std::cout, though each insertion resets its width, partly in inlined code.
// expect: clean
#include <iostream>

#include "pair.h"

static void *print(void *unused) {
    for (int i = 0; i < 100; i++) {
        std::cout << "";
        std::cout.width(0);
        std::cout << "a line\n";
    }
    return unused;
}

int main() {
    run_pair(print, print);
}
