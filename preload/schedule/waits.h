/* waits.h: what the steps for system calls that may block have in common. */
#ifndef SCHEDULE_WAITS_H
#define SCHEDULE_WAITS_H

#include "schedule/schedule.h"
#include "translate/signals.h"

typedef bool readiness(const struct thread *thread, const struct step *step);

static inline struct step step_for(const struct syscall *call, uint64_t pc) {
    return (struct step){.kind = STEP_SYSCALL,
                         .external = true,
                         .detail = (uint64_t)call->number,
                         .pc = pc,
                         .context = call};
}

static inline const struct syscall *call_of(const struct step *step) {
    return step->context;
}

static inline long result_of_interruption(const struct thread *self) {
    const struct thread_signals *signals = &self->signals;
    return signals->actions[signals->pending.si_signo].flags & SA_RESTART ? SYSCALL_NOT_MADE
                                                                          : -EINTR;
}

/* transfers.c. These are about the descriptor in the call's first argument. */
readiness is_readable, is_writable;
long serial_transfer(struct thread *self, struct syscall *call, uint64_t pc, readiness *is_ready);

#endif
