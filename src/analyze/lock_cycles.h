/* lock_cycles.h: finds the cycles among nested acquisitions that could really deadlock. */
#ifndef ANALYZE_LOCK_CYCLES_H
#define ANALYZE_LOCK_CYCLES_H

#include "analyze/process.h"

/* Reports those with at least one attempt that has not been searched yet. */
void lock_cycles_report(struct process *process);

#endif
