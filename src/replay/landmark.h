/* landmark.h: the moment in an exact schedule at which a finding comes about. */
#ifndef REPLAY_LANDMARK_H
#define REPLAY_LANDMARK_H

#include "replay/follower.h"
#include "report/model.h"

struct landmark {
    GArray *sites;   /* for follower_watch() */
    uint64_t pauses; /* how often follower_advance() returns until then; 0: at the end */
    uint32_t thread;
};

/* The one finding whose id begins so. The error names the option that asked for it. */
const struct report_finding *landmark_pick(const struct report *report, const char *option,
                                           const char *id, GError **error);

/* Runs the schedule twice. `id` may be shortened. The caller unrefs `sites`, even on failure. */
bool landmark_find(struct landmark *landmark, struct follower *follower, const char *id,
                   const struct report_options *grading, GError **error);

#endif
