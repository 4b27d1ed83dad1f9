#include "runtime/annotations.h"

#include "runtime/log.h"
#include "runtime/process.h"
#include "shadow/shadow.h"

static void count(uint32_t *depth, bool begins) {
    *depth += begins ? 1 : *depth ? -1U : 0;
}

void annotate(struct thread *self, enum unravel_annotation what, uint64_t object, uint64_t detail) {
    switch (what) {
    case UNRAVEL_HAPPENS_BEFORE:
    case UNRAVEL_HAPPENS_AFTER:
        if (!self->ignoring_sync)
            log_event(self, what == UNRAVEL_HAPPENS_BEFORE ? EV_RELEASE : EV_ACQUIRE,
                      OBJECT_ANNOTATION, 0, object, 0);
        break;
    case UNRAVEL_IGNORE_READS_BEGIN:
    case UNRAVEL_IGNORE_READS_END:
        count(&self->ignoring_reads, what == UNRAVEL_IGNORE_READS_BEGIN);
        break;
    case UNRAVEL_IGNORE_WRITES_BEGIN:
    case UNRAVEL_IGNORE_WRITES_END:
        count(&self->ignoring_writes, what == UNRAVEL_IGNORE_WRITES_BEGIN);
        break;
    case UNRAVEL_IGNORE_SYNC_BEGIN:
    case UNRAVEL_IGNORE_SYNC_END:
        count(&self->ignoring_sync, what == UNRAVEL_IGNORE_SYNC_BEGIN);
        break;
    case UNRAVEL_NAME_OBJECT:
        if (detail)
            log_text(self, EV_OBJECT_NAME, object, (const char *)detail);
        break;
    case UNRAVEL_BENIGN_RACE:
        log_event(self, EV_BENIGN, 0, 0, object, detail);
        break;
    case UNRAVEL_NEW_MEMORY:
        if (process.level == LEVEL_FULL)
            shadow_reset(object, detail);
        break;
    default: /* marks of requests need their caller's stack: see intercept/requests.c */
        break;
    }
}
