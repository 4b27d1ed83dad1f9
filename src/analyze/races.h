/* races.h: decides whether a hand-over is ordered, an edge, a race, or a candidate for one. */
#ifndef ANALYZE_RACES_H
#define ANALYZE_RACES_H

#include "analyze/process.h"

void races_on_handover(struct process *process, struct thread *thread, const struct event *event);

/* One occurrence, now, of the race between the two sides of a hand-over. */
struct occurrence race_occurrence(struct process *process, const struct event *handover);

/* Fills in the location and the two accesses, as they were at event number `as_of`. */
void race_describe(struct process *process, struct finding *finding, const struct event *handover,
                   uint64_t as_of);

/* A read, or one instruction that reads and writes. */
static inline bool access_reads(uint8_t flags) {
    return !(flags & ACCESS_WRITE) || flags & ACCESS_UPDATE;
}

#endif
