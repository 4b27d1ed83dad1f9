/* streaks.h: follows each EV_STREAK that is the last record of its ring, and so may still grow.
 *
 * What it gains has no ticket. It was logged while the mutex was held, so it is there to be read by
 * the time that any later record on that mutex is, and goes ahead of that record. */
#ifndef COLLECT_STREAKS_H
#define COLLECT_STREAKS_H

#include "collect/merge.h"

#define STREAK_DAMAGE "a streak's length is impossible"

/* The record has just been merged. */
void streaks_open(struct merge *merge, struct cursor *cursor, const struct record *record);

/* Tells what the cursor's streak has gained, and closes it if the ring has gone on. */
void streaks_follow(struct merge *merge, struct cursor *cursor);

/* Tells what the streaks on an object have gained, ahead of a record of the given kind on it. */
void streaks_precede(struct merge *merge, uint64_t object, uint8_t kind);

#endif
