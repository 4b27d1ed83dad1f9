/* search.h: finds an exact schedule that has a parallel trace's order and outcome. */
#ifndef REPLAY_SEARCH_H
#define REPLAY_SEARCH_H

#include "replay/script.h"
#include "serial/session.h"

struct search_limits {
    uint64_t time_ms;     /* after which no further run starts */
    unsigned patience_ms; /* that a run may go without getting further in the trace */
    const volatile sig_atomic_t *interrupted;
};

/* Sets `*runs` to how many it took. The error says where the run that got furthest stuck. */
struct schedule *search_schedule(struct session *session, const struct script *script,
                                 struct run_options world, struct search_limits limits,
                                 unsigned *runs, GError **error);

#endif
