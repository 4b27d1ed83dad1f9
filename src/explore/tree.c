/* tree.c: follows the path, extends it, and backs up. Sleep sets (Godefroid) keep it from taking
 * two orders of steps that do not conflict; a bound on preemptions goes without them, since the one
 * order that they leave may lie beyond the bound.
 * Invariant: near the root every lane sees the same nodes in the same order, and deals out the
 * subtrees below them in turn, so lanes need not talk. */
#include "explore/tree.h"

enum { SUBTREES_PER_LANE = 32, STARVATION_STEPS = 1000 };

void tree_init(struct tree *tree, const struct bounds *bounds, struct runner *runner, uint64_t lane,
               uint64_t lanes) {
    *tree = (struct tree){.bounds = bounds,
                          .runner = runner,
                          .lane = lane,
                          .lanes = lanes,
                          .nodes = g_array_new(false, true, sizeof(struct node)),
                          .branches = g_array_new(false, true, sizeof(struct branch)),
                          .sleepers = g_array_new(false, false, sizeof(struct step)),
                          .offered = g_array_new(false, true, sizeof(struct branch))};
}

void tree_clear(struct tree *tree) {
    g_array_unref(tree->nodes);
    g_array_unref(tree->branches);
    g_array_unref(tree->sleepers);
    g_array_unref(tree->offered);
    g_free(tree->difference);
}

static bool is_bounded(const struct tree *tree) {
    return tree->bounds->preemptions != UNBOUNDED;
}

static void offer(struct tree *tree, const struct move *move, bool preempts) {
    for (uint32_t choice = 0; choice < move->thread->choices; choice++) {
        guint end = tree->offered->len;
        struct branch *branch = ELEMENT(tree->offered, struct branch, end);
        branch->site = move->thread->site;
        branch->thread = move->thread->id;
        branch->choice = choice;
        branch->kind = move->thread->kind;
        branch->wake = move->wake;
        branch->early = move->early;
        branch->preempts = preempts;
    }
}

/* Returns whether there is a choice to make. Starting and ending threads is none. */
static bool list_branches(struct tree *tree, const struct stop *stop, const struct moves *moves) {
    g_array_set_size(tree->offered, 0);
    for (const struct move *move = moves->all + moves->usual; move-- > moves->all;) {
        if (is_structural(move->thread->kind, move->thread->flags)) {
            offer(tree, move, false);
            return false;
        }
    }
    const struct standing *last = stop_find(stop, tree->last_thread);
    bool could_go_on = moves_would_preempt(moves, last);
    for (const struct move *move = moves->all; move < moves->all + moves->count; move++) {
        bool preempts = could_go_on && move->thread != last;
        if ((!preempts || tree->preemptions < tree->bounds->preemptions) &&
            (!move->early || tree->early_wakes < tree->bounds->early_wakes))
            offer(tree, move, preempts);
    }
    return true;
}

static bool is_asleep(const struct tree *tree, const struct branch *branch) {
    for (guint i = 0; i < tree->sleepers->len; i++) {
        const struct step *sleeper = &g_array_index(tree->sleepers, struct step, i);
        if (sleeper->thread == branch->thread && sleeper->wake == branch->wake &&
            sleeper->early == branch->early)
            return true;
    }
    return false;
}

/* The first schedule below a node has few switches, is fair, and exits last. */
static uint64_t appeal_of(const struct tree *tree, const struct branch *branch,
                          const struct stop *stop, const struct moves *moves) {
    if (branch->early || branch->kind == STEP_EXIT)
        return branch->early ? 1 : 2;
    bool goes_on = branch->thread == tree->last_thread && !is_yield(branch->kind);
    return 3 + (goes_on ? STARVATION_STEPS : moves_waited(moves, stop_find(stop, branch->thread)));
}

void tree_want_all(struct tree *tree, const struct node *node) {
    struct branch *branches = tree_branches(tree, node);
    for (uint32_t i = 0; i < node->count; i++)
        branches[i].state = branches[i].state ?: BRANCH_WANTED;
}

static void take_ticket(struct tree *tree) {
    if (!tree->has_ticket)
        tree->is_ours = tree->tickets++ % tree->lanes == tree->lane;
    tree->has_ticket = true;
}

static bool extend(struct tree *tree, const struct stop *stop, const struct moves *moves) {
    struct node node = {.first = tree->branches->len,
                        .count = tree->offered->len,
                        .is_common =
                            tree->lanes > 1 && tree->width < SUBTREES_PER_LANE * tree->lanes,
                        .holds_spinner = moves->holds_spinner};
    struct branch *offered = (struct branch *)tree->offered->data;
    uint64_t best = 0;
    for (uint32_t i = 0; i < node.count; i++) {
        uint64_t appeal = appeal_of(tree, &offered[i], stop, moves);
        if (is_asleep(tree, &offered[i])) {
            offered[i].state = BRANCH_ASLEEP;
        } else if (appeal > best) {
            best = appeal;
            node.chosen = i;
        }
    }
    if (best && !node.is_common)
        take_ticket(tree);
    if (!best || (!node.is_common && !tree->is_ours))
        return false;
    /* Races call for all branches but these. Under a bound, a switch that costs nothing may be the
     * only one that can be afforded. */
    for (uint32_t i = 0; i < node.count; i++)
        if (offered[i].wake != WAKE_PROCEED || offered[i].thread == offered[node.chosen].thread ||
            (is_bounded(tree) && !offered[i].preempts) || node.is_common || !tree->bounds->reduced)
            offered[i].state = offered[i].state ?: BRANCH_WANTED;
    offered[node.chosen].state = BRANCH_TAKEN;
    g_array_append_vals(tree->branches, offered, node.count);
    *ELEMENT(tree->nodes, struct node, tree->depth) = node;
    return true;
}

static bool is_as_before(struct tree *tree, const struct node *node, const struct stop *stop) {
    const struct branch *known = tree_branches(tree, node);
    const struct branch *offered = (struct branch *)tree->offered->data;
    for (uint32_t i = 0; i < node->count; i++) {
        if (i < tree->offered->len && known[i].thread == offered[i].thread &&
            known[i].site == offered[i].site && known[i].kind == offered[i].kind &&
            known[i].wake == offered[i].wake && known[i].choice == offered[i].choice)
            continue;
        struct step step = {
            .thread = known[i].thread, .kind = known[i].kind, .site = known[i].site};
        tree->difference = runner_describe_difference(tree->runner, tree->depth, &step,
                                                      stop_find(stop, step.thread));
        return false;
    }
    if (node->count != tree->offered->len)
        tree->difference =
            g_strdup_printf("at step %u, thread %u could run, and before it could not",
                            tree->depth + 1, offered[node->count].thread);
    return !tree->difference;
}

/* A step that has been searched from here need not be again until one that conflicts has run. */
static void update_sleepers(struct tree *tree, const struct node *node, const struct stop *stop) {
    const struct branch *branches = tree_branches(tree, node), *chosen = &branches[node->chosen];
    for (const struct branch *branch = branches; branch < branches + node->count; branch++) {
        if (branch->state != BRANCH_TAKEN || branch->thread == chosen->thread)
            continue;
        struct step sleeper = step_of(stop_find(stop, branch->thread), branch->wake);
        sleeper.early = branch->early;
        bool is_whole = true; /* a signal sleeps once all of its choices have been searched */
        for (const struct branch *other = branches; other < branches + node->count; other++)
            is_whole &= other->thread != branch->thread || other->wake != branch->wake ||
                        other->state == BRANCH_TAKEN;
        if (is_whole)
            g_array_append_val(tree->sleepers, sleeper);
    }
    struct step step = step_of(stop_find(stop, chosen->thread), chosen->wake);
    for (guint i = tree->sleepers->len; i-- > 0;) {
        const struct step *sleeper = &g_array_index(tree->sleepers, struct step, i);
        if (sleeper->thread == step.thread || steps_conflict(sleeper, &step))
            g_array_remove_index_fast(tree->sleepers, i);
    }
}

static bool choose(void *context, const struct stop *stop, const struct moves *moves,
                   struct decision *decision) {
    struct tree *tree = context;
    bool is_choice = list_branches(tree, stop, moves);
    if (tree->depth < tree->nodes->len ? !is_as_before(tree, tree_node(tree, tree->depth), stop)
                                       : !extend(tree, stop, moves))
        return false;
    const struct node *node = tree_node(tree, tree->depth++);
    const struct branch *branches = tree_branches(tree, node), *chosen = &branches[node->chosen];
    if (tree->bounds->reduced && !is_bounded(tree))
        update_sleepers(tree, node, stop);
    uint64_t awake = 0;
    for (uint32_t i = 0; i < node->count; i++)
        awake += branches[i].state != BRANCH_ASLEEP;
    tree->width *= node->is_common ? awake : 1;
    tree->has_ticket |= !node->is_common;
    tree->preemptions += chosen->preempts;
    tree->early_wakes += chosen->early;
    tree->last_thread = is_choice ? chosen->thread : tree->last_thread;
    decision->grant =
        (struct grant){stop_find(stop, chosen->thread), chosen->wake, chosen->choice, 0};
    return true;
}

struct chooser tree_begin_run(struct tree *tree) {
    tree->fresh = MAX(tree->nodes->len, 1) - 1;
    tree->depth = tree->preemptions = tree->early_wakes = 0;
    tree->width = 1;
    tree->last_thread = UINT32_MAX;
    tree->has_ticket = false;
    tree->is_ours = true;
    g_array_set_size(tree->sleepers, 0);
    return (struct chooser){choose, tree};
}

bool tree_end_run(struct tree *tree, const struct history *history) {
    if (!tree->difference && tree->depth < tree->nodes->len)
        tree->difference =
            g_strdup_printf("it ended after step %u, and before it went on", tree->depth);
    take_ticket(tree);
    if (!tree->difference && tree->is_ours && tree->bounds->reduced)
        tree_want_reversals(tree, history);
    return tree->is_ours && !tree->difference;
}

bool tree_advance(struct tree *tree) {
    while (tree->nodes->len) {
        struct node *node = tree_node(tree, tree->nodes->len - 1);
        struct branch *branches = tree_branches(tree, node);
        for (uint32_t i = 0; i < node->count; i++) {
            if (branches[i].state == BRANCH_WANTED) {
                branches[node->chosen = i].state = BRANCH_TAKEN;
                return true;
            }
        }
        g_array_set_size(tree->branches, node->first);
        g_array_set_size(tree->nodes, tree->nodes->len - 1);
    }
    return false;
}

#define TREE_FORMAT "{so so sI sI sI}"

json_t *tree_to_json(const struct tree *tree) {
    return json_pack(TREE_FORMAT, "nodes", array_to_json(tree->nodes), "branches",
                     array_to_json(tree->branches), "tickets", tree->tickets, "lane", tree->lane,
                     "lanes", tree->lanes);
}

bool tree_from_json(struct tree *tree, json_t *json) {
    json_t *nodes, *branches;
    if (json_unpack(json, TREE_FORMAT, "nodes", &nodes, "branches", &branches, "tickets",
                    &tree->tickets, "lane", &tree->lane, "lanes", &tree->lanes) != 0 ||
        !array_from_json(tree->nodes, nodes) || !array_from_json(tree->branches, branches))
        return false;
    uint64_t used = 0;
    for (guint i = 0; i < tree->nodes->len; i++) {
        const struct node *node = tree_node(tree, i);
        if (node->first != used || node->chosen >= node->count)
            return false;
        used += node->count;
    }
    for (guint i = 0; i < tree->branches->len; i++)
        if (g_array_index(tree->branches, struct branch, i).kind >= STEP_KIND_COUNT)
            return false;
    return used == tree->branches->len && tree->lane < tree->lanes;
}
