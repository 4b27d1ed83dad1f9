/* stuck.h: checks a deadlock that the events imply against what the kernel says. */
#ifndef COLLECT_STUCK_H
#define COLLECT_STUCK_H

#include "collect/watch.h"

enum { STUCK_LOOK_MS = 100 };

/* Takes one look at the threads in `tids` (pid_t), which are empty if none seems stuck. True once
 * the same threads have stayed asleep, and logged nothing, over half a second of looks. */
bool stuck_confirm(struct process *process, const GArray *tids);

#endif
