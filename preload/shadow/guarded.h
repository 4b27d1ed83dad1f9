/* guarded.h: samples the accesses that a thread makes while it holds a lock. A thread's own
 * accesses are no hand-overs, so the analyzer would not otherwise see a check and its act. Only a
 * site's first runs are sampled, so the cost does not grow with the length of the run. */
#ifndef SHADOW_GUARDED_H
#define SHADOW_GUARDED_H

#include "runtime/log.h"
#include "shadow/handover.h"

enum { GUARDED_PER_SITE = 32, GUARDED_PER_SECTION = 64 };

static inline void sample_guarded(struct thread *self, uint64_t address, struct access access) {
    struct site *site = access.site;
    if (site->guarded_runs >= GUARDED_PER_SITE || self->guarded_accesses >= GUARDED_PER_SECTION)
        return;
    site->guarded_runs++;
    self->guarded_accesses++;
    log_record(self,
               &(struct record){.kind = EV_GUARDED,
                                .flags = access.flags,
                                .size = site->size,
                                .stack = access_stack(self, &access),
                                .object = address},
               NULL);
}

#endif
