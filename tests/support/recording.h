/* recording.h: a sink that keeps every event, for tests to look at. */
#ifndef SUPPORT_RECORDING_H
#define SUPPORT_RECORDING_H

#include <glib.h>

#include "trace/event.h"

/* An empty GArray of struct event. */
GArray *recording_new(void);
/* Appends to it, with copies of the texts. */
struct event_sink recording_sink(GArray *recording);

static inline const struct event *recorded(const GArray *recording, guint index) {
    return &g_array_index(recording, struct event, index);
}

/* The events of one kind. */
GArray *recording_select(const GArray *recording, uint8_t kind);

#endif
