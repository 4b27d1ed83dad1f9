// Allocation-heavy C++: each thread builds and drops trees of small objects.
#include <memory>
#include <string>
#include <vector>

#include "workload.h"

struct Node {
    std::string label;
    std::vector<std::unique_ptr<Node>> children;
};

static std::unique_ptr<Node> grow(int depth, uint64_t &dice, uint64_t &total) {
    auto node = std::make_unique<Node>();
    node->label.assign(8 + next_random(&dice) % 40, 'x');
    total += node->label.size();
    for (uint64_t left = depth ? 2 + next_random(&dice) % 3 : 0; left; left--)
        node->children.push_back(grow(depth - 1, dice, total));
    return node;
}

static void *work(void *index) {
    uint64_t dice = (uint64_t)index, total = 0;
    for (long tree = 0; tree < amount; tree++)
        grow(6, dice, total);
    return (void *)total;
}

WORKLOAD_MAIN(on_threads(2, work))
