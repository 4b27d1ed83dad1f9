/* channel.h: the collector's end of the shared mapping that protocol/channel.h lays out. */
#ifndef COLLECT_CHANNEL_H
#define COLLECT_CHANNEL_H

#include <glib.h>

#include "protocol/channel.h"
#include "protocol/event.h"

/* Both leave the descriptor open for good, since processes reach the channel through it. */
struct channel *channel_create(GError **error);
struct channel *channel_map(int descriptor, GError **error);

/* How many rings this process maps of any channel. It never changes. */
uint32_t channel_ring_count(void);

void channel_open(struct channel *channel, enum level level);
void channel_set_state(struct channel *channel, enum channel_state state);
void channel_give_verdict(struct channel *channel, int status);

/* Sleeps until the doorbell no longer reads `bell`, for at most that long. */
void channel_nap(struct channel *channel, uint32_t bell, uint64_t nanoseconds);
/* Safe in a signal handler. */
void channel_ring_doorbell(struct channel *channel);

void futex_wake_all(_Atomic uint32_t *word);

#endif
