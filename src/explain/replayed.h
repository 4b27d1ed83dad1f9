/* replayed.h: a story with values, from running the program again. */
#ifndef EXPLAIN_REPLAYED_H
#define EXPLAIN_REPLAYED_H

#include "explain/story.h"

enum {
    REPLAY_PATIENCE_MS = 60000,
    /* No step goes unseen in a run of so many, parts included. */
    REPLAY_STEPS_ALL_SEEN = 1 << 15
};

/* The schedule in the file, or one that reproduces the trace in it. For a trace it fills in
 * `trace`, which may be NULL. */
struct schedule *schedule_obtain(const char *path, struct session *session,
                                 const volatile sig_atomic_t *interrupted,
                                 struct trace_summary *trace, GError **error);

/* A schedule has steps only where the order could differ. These sites (uint64_t) show the values
 * of the other shared memory too, such as what is used under a lock. The caller frees them. */
GArray *sites_worth_watching(struct session *session, const struct schedule *schedule);

/* The story has the schedule's steps, and as their parts those at the watched sites. Of a long run
 * it has the start, the end and the last switches. `also` hears the events too, if it is set. */
bool story_of_replay(struct story *story, struct session *session, const struct schedule *schedule,
                     const GArray *watched, struct event_sink also, GError **error);

#endif
