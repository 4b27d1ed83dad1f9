/* runner.h: takes one run to its end, asking a chooser at each stop. */
#ifndef EXPLORE_RUNNER_H
#define EXPLORE_RUNNER_H

#include "explore/moves.h"

enum {
    /* So many of a run's recorded steps are learned from or rearranged. */
    STUDIED_STEPS_MAX = 100000,
    /* A run that stops everywhere is given up here, which also keeps its sites within a set. */
    PROFILE_STEPS_MAX = 24000
};

struct decision {
    struct grant grant; /* need not be among the moves */
    struct leash leash;
    bool is_rough; /* the budget is only to save time, and the runner may withhold it */
};

/* A budget with which a long run passes quickly through its loops, but stops at all else. */
void decision_hurry(struct decision *decision, uint64_t budget);

struct chooser {
    /* False gives up. */
    bool (*choose)(void *context, const struct stop *stop, const struct moves *moves,
                   struct decision *decision);
    void *context;
};

struct runner {
    /* Filled in by the caller. */
    struct session *session;
    uint64_t max_steps, max_threads;
    enum memory_model memory_model;
    unsigned patience_ms;
    const volatile sig_atomic_t *interrupted;

    uint64_t longest_pass; /* the steps in the longest run that has exited, plus 1 */
    struct moves *moves;
    GArray *sites; /* those that the session has */
};

void runner_clear(struct runner *runner);

/* Fills the history. */
bool runner_run(struct runner *runner, const struct setup *setup, struct chooser chooser,
                struct event_sink sink, struct history *history, GError **error);

/* Takes the steps of `original` again. If the program does otherwise, sets `difference` to a clause
 * that says where. */
bool runner_repeat(struct runner *runner, const struct history *original, struct event_sink sink,
                   struct history *history, char **difference, GError **error);

/* "at step 7, thread 2 came to a lock at stock+0x11a9 instead of ...". `found` may be NULL. */
char *runner_describe_difference(struct runner *runner, uint64_t index, const struct step *expected,
                                 const struct standing *found);

#endif
