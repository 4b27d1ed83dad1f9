/* describe.h: an event's own fields, in words. */
#ifndef TRACE_DESCRIBE_H
#define TRACE_DESCRIBE_H

#include <glib.h>

#include "trace/event.h"

/* Appends what is particular to the event's kind, each part after a space, as inert text. */
void event_describe(GString *out, const struct event *event);

#endif
