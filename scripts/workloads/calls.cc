// Call-heavy C++: each thread evaluates its own expression tree through virtual calls.
#include <memory>

#include "workload.h"

struct Expression {
    virtual ~Expression() = default;
    virtual uint64_t value(uint64_t x) const = 0;
};

struct Leaf : Expression {
    uint64_t factor = 0;
    uint64_t value(uint64_t x) const override {
        return factor * x;
    }
};

template <int Shift> struct Mix : Expression {
    std::unique_ptr<Expression> left, right;
    uint64_t value(uint64_t x) const override {
        return (left->value(x) >> Shift) + right->value(x + Shift);
    }
};

static std::unique_ptr<Expression> grow(int depth, uint64_t &dice);

template <int Shift> static std::unique_ptr<Expression> mix(int depth, uint64_t &dice) {
    auto node = std::make_unique<Mix<Shift>>();
    node->left = grow(depth - 1, dice);
    node->right = grow(depth - 1, dice);
    return node;
}

static std::unique_ptr<Expression> grow(int depth, uint64_t &dice) {
    if (depth)
        return next_random(&dice) % 2 ? mix<1>(depth, dice) : mix<2>(depth, dice);
    auto leaf = std::make_unique<Leaf>();
    leaf->factor = next_random(&dice);
    return leaf;
}

static void *work(void *index) {
    uint64_t dice = (uint64_t)index, total = 0;
    std::unique_ptr<Expression> tree = grow(9, dice);
    for (long x = 0; x < amount; x++)
        total += tree->value((uint64_t)x);
    return (void *)total;
}

WORKLOAD_MAIN(on_threads(2, work))
