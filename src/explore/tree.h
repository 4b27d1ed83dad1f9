/* tree.h: the path of a depth-first search through the schedules, with what is left to try. */
#ifndef EXPLORE_TREE_H
#define EXPLORE_TREE_H

#include "explore/runner.h"
#include "explore/tally.h"

enum branch_state { BRANCH_IDLE, BRANCH_WANTED, BRANCH_TAKEN, BRANCH_ASLEEP };

struct branch {
    uint64_t site;
    uint32_t thread, choice;
    uint8_t kind, wake, state;
    uint8_t early, preempts;
};

/* The stop before a step. */
struct node {
    uint32_t first, count, chosen; /* in `branches`; `chosen` counts from `first` */
    uint8_t is_common;             /* every lane has it, with all of its branches */
    uint8_t holds_spinner;
};

struct tree {
    const struct bounds *bounds;
    uint64_t lane, lanes;
    GArray *nodes, *branches;
    uint64_t tickets; /* subtrees dealt out to lanes so far */

    /* Of the current run. */
    struct runner *runner;
    uint32_t depth, fresh; /* steps from `fresh` on were not in the previous run */
    uint64_t preemptions, early_wakes, width;
    uint32_t last_thread; /* of a step that was chosen */
    GArray *sleepers, *offered;
    bool has_ticket, is_ours;
    char *difference;
};

void tree_init(struct tree *tree, const struct bounds *bounds, struct runner *runner, uint64_t lane,
               uint64_t lanes);
void tree_clear(struct tree *tree);

struct chooser tree_begin_run(struct tree *tree);
/* Returns whether the run is this lane's to count. Sets `difference` if it left the path. */
bool tree_end_run(struct tree *tree, const struct history *history);
/* Moves to the next schedule. False: there is none. */
bool tree_advance(struct tree *tree);

json_t *tree_to_json(const struct tree *tree);
bool tree_from_json(struct tree *tree, json_t *json);

static inline struct node *tree_node(const struct tree *tree, size_t depth) {
    return &g_array_index(tree->nodes, struct node, depth);
}

static inline struct branch *tree_branches(const struct tree *tree, const struct node *node) {
    return &g_array_index(tree->branches, struct branch, node->first);
}

void tree_want_all(struct tree *tree, const struct node *node);

/* reversals.c: wants the branches that put the run's races the other way round. */
void tree_want_reversals(struct tree *tree, const struct history *history);

#endif
