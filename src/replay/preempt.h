/* preempt.h: one serial run with seeded preemption, kept as an exact schedule. */
#ifndef REPLAY_PREEMPT_H
#define REPLAY_PREEMPT_H

#include "schedule/schedule.h"
#include "serial/session.h"

/* The program runs once. When `*interrupted` becomes a signal's number, the run is ended. */
struct schedule *preempt_run(struct session *session, uint64_t seed, uint64_t epoch,
                             const volatile sig_atomic_t *interrupted, GError **error);

#endif
