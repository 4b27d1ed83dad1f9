/* lanes.h: turns a moment back into the thread and position that it stands for. */
#ifndef COLLECT_LANES_H
#define COLLECT_LANES_H

#include <glib.h>

#include "protocol/ring.h"

/* For each lane, a GArray of its grants in rising order, or NULL. */
GPtrArray *lanes_new(void);

/* Takes in a RECORD_LANE. Both return false for a moment that cannot be. */
bool lanes_grant(GPtrArray *lanes, const struct record *record);
bool lanes_resolve(const GPtrArray *lanes, uint64_t moment, uint32_t *thread, uint64_t *position);

#endif
