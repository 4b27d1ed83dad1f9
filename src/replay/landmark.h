/* landmark.h: the moment in an exact schedule at which a finding comes about. */
#ifndef REPLAY_LANDMARK_H
#define REPLAY_LANDMARK_H

#include "replay/follower.h"
#include "report/report.h"

struct landmark {
    GArray *sites;   /* for follower_watch() */
    uint64_t pauses; /* how often follower_advance() returns until then; 0: at the end */
    uint32_t thread;
};

/* Runs the schedule twice. `id` may be shortened. The caller unrefs `sites`, even on failure. */
bool landmark_find(struct landmark *landmark, struct follower *follower, const char *id,
                   const struct report_options *grading, GError **error);

#endif
