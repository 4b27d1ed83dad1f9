/* leaks.h: notes the threads that a program left behind at a normal exit. */
#ifndef ANALYZE_LEAKS_H
#define ANALYZE_LEAKS_H

#include "analyze/process.h"

/* Call after deadlock_conclude(): a deadlocked thread is not also a leak. */
void leaks_conclude(struct process *process, struct causes *causes);

#endif
