/* clock.c: changes clock trees. A node with several references keeps its times for ever.
 * Recursion is bounded by the height of a tree, which is at most 11. */
#include "analyze/clock.h"

// NOLINTBEGIN(misc-no-recursion)

static struct tree *new_node(struct forest *forest, uint32_t level, uint64_t covers) {
    struct tree *node = pool_take(&forest->nodes, sizeof *node);
    node->references = 1;
    node->level = level;
    node->version = ++forest->versions;
    node->covers = covers;
    return node;
}

void tree_free(struct forest *forest, struct tree *tree) {
    if (tree->level)
        for (int i = 0; i < TREE_WIDTH; i++)
            tree_drop(forest, tree->children[i]);
    pool_recycle(&forest->nodes, tree);
}

/* Trades a reference to `tree` for a node that may be changed, and is high enough for `slot`. */
static struct tree *writable(struct forest *forest, struct tree *tree, uint64_t slot) {
    uint32_t level = (uint32_t)(63 - __builtin_clzll(slot | 1)) / TREE_BITS;
    if (!tree || tree->level < level) {
        struct tree *root = new_node(forest, level, 0);
        memset(root->times, 0, sizeof root->times);
        root->children[0] = tree;
        return root;
    }
    if (tree->references == 1) {
        tree->version = ++forest->versions;
        return tree;
    }
    struct tree *copy = new_node(forest, tree->level, tree->version);
    memcpy(copy->times, tree->times, sizeof copy->times);
    if (copy->level)
        for (int i = 0; i < TREE_WIDTH; i++)
            tree_share(copy->children[i]);
    tree->references--;
    return copy;
}

void tree_raise(struct forest *forest, struct tree **tree, uint32_t slot, uint64_t time) {
    if (!time || time <= tree_get(*tree, slot))
        return;
    for (uint64_t rest = slot;;) {
        struct tree *node = *tree = writable(forest, *tree, rest);
        uint32_t shift = node->level * TREE_BITS;
        if (!shift) {
            node->times[rest] = time;
            return;
        }
        tree = &node->children[rest >> shift];
        rest &= ((uint64_t)1 << shift) - 1;
    }
}

/* A child of `tree` when it is seen as a node of `level`, which is at least its own. */
static struct tree *child_at(const struct tree *tree, uint32_t level, int index) {
    if (tree->level == level)
        return tree->children[index];
    return index ? NULL : (struct tree *)tree;
}

static bool plainly_covers(const struct tree *tree, const struct tree *other) {
    return !other || tree == other || (tree && tree->covers == other->version);
}

/* Returns a new reference. Where it can, that is to one of the two, so that clocks converge. */
static struct tree *joined(struct forest *forest, struct tree *left, struct tree *right) {
    if (plainly_covers(left, right))
        return tree_share(left);
    if (plainly_covers(right, left))
        return tree_share(right);
    uint32_t level = MAX(left->level, right->level);
    struct tree *node = new_node(forest, level, right->version);
    bool is_left = left->level == level;
    bool is_right = right->level == level;
    for (int i = 0; i < TREE_WIDTH; i++) {
        if (level) {
            node->children[i] = joined(forest, child_at(left, level, i), child_at(right, level, i));
            is_left &= node->children[i] == left->children[i];
            is_right &= node->children[i] == right->children[i];
        } else {
            node->times[i] = MAX(left->times[i], right->times[i]);
            is_left &= node->times[i] == left->times[i];
            is_right &= node->times[i] == right->times[i];
        }
    }
    if (!is_left && !is_right)
        return node;
    tree_free(forest, node);
    if (is_left && is_right)
        is_left = left->version < right->version;
    struct tree *winner = is_left ? left : right;
    winner->covers = (is_left ? right : left)->version;
    return tree_share(winner);
}

void tree_join(struct forest *forest, struct tree **tree, struct tree *other) {
    if (plainly_covers(*tree, other))
        return;
    struct tree *old = *tree;
    *tree = joined(forest, old, other);
    tree_drop(forest, old);
}

bool tree_covers(const struct tree *tree, const struct tree *other) {
    if (plainly_covers(tree, other))
        return true;
    if (!tree)
        return false;
    uint32_t level = MAX(tree->level, other->level);
    for (int i = 0; i < TREE_WIDTH; i++)
        if (level ? !tree_covers(child_at(tree, level, i), child_at(other, level, i))
                  : tree->times[i] < other->times[i])
            return false;
    return true;
}

// NOLINTEND(misc-no-recursion)
