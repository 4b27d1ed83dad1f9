/* writer.h: keeps a stream of events as a trace file. */
#ifndef TRACE_WRITER_H
#define TRACE_WRITER_H

#include <glib.h>

#include "trace/event.h"

struct trace_writer;

/* Takes over the descriptor, and writes the header. At LEVEL_SYNC the sink never waits for the
 * disk: once too much is pending, the trace ends with an EV_UNOBSERVED that says so. Errors from
 * here give the reason alone, since only the caller knows the file's name. Unless `max_size` is 0,
 * the file keeps only the latest part of a LEVEL_SYNC run, in so many bytes. */
struct trace_writer *trace_writer_new(int descriptor, enum level level, uint64_t max_size,
                                      GError **error);

struct event_sink trace_writer_sink(struct trace_writer *writer);

/* Call it often: sends events on their way once they have waited a fifth of a second. */
void trace_writer_tick(struct trace_writer *writer);
/* Returns once every event so far is in the file. */
void trace_writer_flush(struct trace_writer *writer);

/* Ends the trace and frees the writer. False if the file lacks any event. */
bool trace_writer_close(struct trace_writer *writer, GError **error);

#endif
