/* reader.h: plays a trace file into a sink. */
#ifndef TRACE_READER_H
#define TRACE_READER_H

#include <glib.h>

#include "trace/event.h"

struct trace_summary {
    unsigned version;
    enum level level;
    uint64_t bytes, chunks; /* of the part that could be read */
    bool whole;             /* it was read up to its end marker */
};

/* Takes the path, and `bytes`. */
#define TRACE_CUT_FORMAT "%s could be read only up to byte %" G_GUINT64_FORMAT

/* Fails, having sent nothing, if the file is not a trace that this version reads. A trace that is
 * cut or damaged gives the events before that point, then an EV_UNOBSERVED with the offset. */
bool trace_read(const char *path, struct event_sink sink, struct trace_summary *summary,
                GError **error);

#endif
