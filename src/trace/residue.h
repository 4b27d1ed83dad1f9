/* residue.h: what a sync-level stream's past leaves in force: processes, modules, frames, threads
 * that nobody has joined, locks that are held and waits that go on. A trace that opens with these
 * can be analyzed from any point. */
#ifndef TRACE_RESIDUE_H
#define TRACE_RESIDUE_H

#include "trace/event.h"

struct residue;

struct residue *residue_new(void);
void residue_free(struct residue *residue);

struct event_sink residue_sink(struct residue *residue);

/* Sends an EV_UNOBSERVED that says from when the stream goes on, and then the residue. */
void residue_tell(const struct residue *residue, struct event_sink sink);

#endif
