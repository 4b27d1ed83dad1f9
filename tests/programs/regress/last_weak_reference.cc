// The last owner loads both counts of a shared_ptr at once, and so follows a weak release.
// expect: clean
#include <memory>

#include "pair.h"
#include "turn.h"

auto strong = std::make_shared<int>(1);
std::weak_ptr<int> weak = strong;

static void *first(void *unused) {
    weak.lock();
    weak.reset();
    give_turn();
    return unused;
}

static void *second(void *unused) {
    await_turn();
    strong.reset();
    return unused;
}

int main(void) {
    run_pair(first, second);
}
