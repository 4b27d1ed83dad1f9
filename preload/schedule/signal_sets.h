/* signal_sets.h: another thread's signals, which only /proc tells. */
#ifndef SCHEDULE_SIGNAL_SETS_H
#define SCHEDULE_SIGNAL_SETS_H

#include "runtime/thread.h"

struct signal_sets {
    uint64_t pending, blocked;
};

struct signal_sets signal_sets_of(const struct thread *thread);

/* Waits until a thread that stands still has noted any signal that it can take. */
void signal_sets_settle(const struct thread *thread);

#endif
