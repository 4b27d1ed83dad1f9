/* wrapped.h: atomics whose memory order is known, which order threads exactly as C11 says. */
#ifndef ANALYZE_WRAPPED_H
#define ANALYZE_WRAPPED_H

#include "analyze/process.h"

void wrapped_on_event(struct process *process, struct thread *thread, const struct event *event);
void wrapped_clear(struct process *process);

#endif
