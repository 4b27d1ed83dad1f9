/* follower.h: forces a run through an exact schedule, as far at a time as its user likes.
 *
 * NULL is an error, after which only starting again is of use. When the program leaves the
 * schedule, the error says at which step and thread, what was expected and what happened.
 * Invariant: nothing is granted that the schedule does not hold, and no wait is unbounded. */
#ifndef REPLAY_FOLLOWER_H
#define REPLAY_FOLLOWER_H

#include "schedule/schedule.h"
#include "serial/session.h"

struct follower;

/* `outside_ms` is how long a step may wait for the outside world. */
struct follower *follower_new(struct session *session, const struct schedule *schedule,
                              unsigned outside_ms);
void follower_free(struct follower *follower);

/* Sites (uint64_t), or NULL, at which threads also stop, though the schedule counts no step there.
 * Such an access is a part of the step before it. These two may change at any stop. */
void follower_watch(struct follower *follower, const GArray *sites);
void follower_watch_all(struct follower *follower, bool watches);

/* Starts a run, and checks that the program is the build that the schedule was made with. */
const struct stop *follower_start(struct follower *follower, struct event_sink sink,
                                  GError **error);
/* Grants the next part or step, and unless anything is watched, up to `most` steps in all. The
 * schedule must have a step left. */
const struct stop *follower_grant(struct follower *follower, uint64_t most, GError **error);
/* Goes on until `steps` steps have been taken in all, or the schedule has no more, or the next
 * thread to move stands at a watched site. */
const struct stop *follower_advance(struct follower *follower, uint64_t steps, GError **error);
/* Takes the remaining steps, ends the run as it was recorded to end, and checks its outcome. */
const struct stop *follower_finish(struct follower *follower, GError **error);

/* Ends the run, so that its sink hears no more. */
void follower_abandon(struct follower *follower);

/* The one that moves next, or NULL. */
const struct standing *follower_next_thread(const struct follower *follower);
/* "thread 2 stands before lock at stock.c:14". The caller frees it. */
char *follower_describe_thread(const struct follower *follower, uint32_t id);
uint64_t follower_steps(const struct follower *follower);
/* If a part comes next, which one of its step, from 1. Else 0. */
uint64_t follower_part(const struct follower *follower);
/* The segment of the next step, or NULL. */
const struct schedule_segment *follower_segment(const struct follower *follower);

#endif
