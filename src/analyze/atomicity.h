/* atomicity.h: check, then act, with the lock dropped in between. */
#ifndef ANALYZE_ATOMICITY_H
#define ANALYZE_ATOMICITY_H

#include "analyze/process.h"

/* EV_GUARDED. */
void atomicity_on_access(struct process *process, struct thread *thread, const struct event *event);
void atomicity_clear(struct process *process);

#endif
