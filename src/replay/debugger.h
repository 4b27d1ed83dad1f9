/* debugger.h: lets gdb look at a replay, and take it further along its schedule. */
#ifndef REPLAY_DEBUGGER_H
#define REPLAY_DEBUGGER_H

#include "replay/follower.h"

struct debugger_options {
    uint32_t focus;         /* the thread that gdb shows first */
    char *const *arguments; /* for gdb */
    const volatile sig_atomic_t *interrupted;
};

/* The last moment at which every thread still stands. */
uint64_t debugger_last_stop(const struct schedule *schedule);

/* The session is for debugging, and the follower stands at a stop of the schedule. Returns when the
 * user leaves gdb, with gdb's exit status. */
bool debugger_run(struct session *session, struct follower *follower,
                  const struct schedule *schedule, struct debugger_options options, int *status,
                  GError **error);

#endif
