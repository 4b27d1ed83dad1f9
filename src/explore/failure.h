/* failure.h: turns the run that failed into a small schedule and a finding. */
#ifndef EXPLORE_FAILURE_H
#define EXPLORE_FAILURE_H

#include "explore/search.h"

struct failure {
    struct schedule *schedule;
    unsigned preemptions, early_wakes;
    GBytes *out, *err;      /* what the program wrote under that schedule */
    struct finding finding; /* has no events if the run only raced */

    GPtrArray *memory, *mappings;
    GHashTable *frames;
    uint64_t pid;
    uint32_t process; /* the run, or what it last exec'd */
};

/* The search must have a failure. A difference on repeating it goes into the tally. Clear the
 * failure afterwards, even if this fails. */
bool failure_study(struct failure *failure, struct search *search, GError **error);
void failure_clear(struct failure *failure); /* accepts one that is all zero */

#endif
