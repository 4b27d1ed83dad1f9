/* deadlock.h: finds the threads that can never wake. */
#ifndef ANALYZE_DEADLOCK_H
#define ANALYZE_DEADLOCK_H

#include "analyze/process.h"

/* See analyzer_is_stuck(). */
bool deadlock_is_stuck(struct process *process, GArray *tids);

/* Reports the deadlocks of a process that ends so, and marks their threads as `deadlocked`. */
void deadlock_conclude(struct process *process, struct causes *causes, enum process_end end);

/* Whether the thread is blocked, and nothing that has happened lets it go on. */
bool thread_is_waiting(const struct process *process, const struct thread *thread);

#endif
