/* guide.h: keeps one serial run to a script. Progress is counted from the run's own events, as the
 * script was from the trace's, so it does not matter which of them were steps. */
#ifndef REPLAY_GUIDE_H
#define REPLAY_GUIDE_H

#include "replay/driver.h"
#include "replay/script.h"

struct guide;

/* The run's events are passed on to `sink`. Between its acts, a thread runs as early as it can,
 * or if `is_lazy` as late. */
struct guide *guide_new(const struct script *script, struct event_sink sink, bool is_lazy);
void guide_free(struct guide *guide);
struct event_sink guide_sink(struct guide *guide);

/* Offers the steps that the script allows. Returns how many threads it holds back. */
unsigned guide_offer(struct guide *guide, struct driver *driver);

uint32_t guide_acts_done(const struct guide *guide);
bool guide_is_done(const struct guide *guide);
/* Whether a thread has done, or is about to do, something other than its next act. */
bool guide_is_lost(const struct guide *guide);
/* What was to happen next, and what stands in the way. The caller frees it. */
char *guide_describe(const struct guide *guide, const struct driver *driver);

#endif
