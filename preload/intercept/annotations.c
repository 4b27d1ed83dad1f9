/* annotations.c: the functions through which programs annotate themselves, for us or for
 * ThreadSanitizer. */
#include "runtime/annotations.h"
#include "intercept/intercept.h"
#include "intercept/requests.h"

static void send(enum unravel_annotation what, const volatile void *object, uint64_t detail) {
    struct thread *self = monitored_thread();
    if (self)
        annotate(self, what, (uint64_t)object, detail);
}

EXPORTED void unravel_annotate(int what, const volatile void *object, unsigned long detail) {
    struct thread *self = monitored_thread();
    if (self && what >= UNRAVEL_REQUEST_BEGIN && what <= UNRAVEL_USER_ACTION)
        mark_request(self, CALLER_STACK(self), what, (void *)object, detail);
    else
        send(what, object, detail);
}

#define ON_OBJECT(name, what)          \
    EXPORTED void name(void *object) { \
        send(what, object, 0);         \
    }

/* The dynamic annotations begin with the caller's file and line. */
#define DYNAMIC(name, what)                                                     \
    EXPORTED void name(const char *file, int line, void *object, size_t size) { \
        (void)file, (void)line;                                                 \
        send(what, object, size);                                               \
    }

ON_OBJECT(__tsan_release, UNRAVEL_HAPPENS_BEFORE)
ON_OBJECT(__tsan_acquire, UNRAVEL_HAPPENS_AFTER)
DYNAMIC(AnnotateHappensBefore, UNRAVEL_HAPPENS_BEFORE)
DYNAMIC(AnnotateHappensAfter, UNRAVEL_HAPPENS_AFTER)
DYNAMIC(WTFAnnotateHappensBefore, UNRAVEL_HAPPENS_BEFORE)
DYNAMIC(WTFAnnotateHappensAfter, UNRAVEL_HAPPENS_AFTER)
DYNAMIC(AnnotateCondVarSignal, UNRAVEL_HAPPENS_BEFORE)
DYNAMIC(AnnotateCondVarSignalAll, UNRAVEL_HAPPENS_BEFORE)
DYNAMIC(AnnotateCondVarWait, UNRAVEL_HAPPENS_AFTER)
DYNAMIC(AnnotateRWLockAcquired, UNRAVEL_HAPPENS_AFTER)
DYNAMIC(AnnotateRWLockReleased, UNRAVEL_HAPPENS_BEFORE)
DYNAMIC(AnnotateIgnoreReadsBegin, UNRAVEL_IGNORE_READS_BEGIN)
DYNAMIC(AnnotateIgnoreReadsEnd, UNRAVEL_IGNORE_READS_END)
DYNAMIC(AnnotateIgnoreWritesBegin, UNRAVEL_IGNORE_WRITES_BEGIN)
DYNAMIC(AnnotateIgnoreWritesEnd, UNRAVEL_IGNORE_WRITES_END)
DYNAMIC(AnnotateIgnoreSyncBegin, UNRAVEL_IGNORE_SYNC_BEGIN)
DYNAMIC(AnnotateIgnoreSyncEnd, UNRAVEL_IGNORE_SYNC_END)
DYNAMIC(AnnotateBenignRaceSized, UNRAVEL_BENIGN_RACE)
DYNAMIC(WTFAnnotateBenignRaceSized, UNRAVEL_BENIGN_RACE)
DYNAMIC(AnnotateNewMemory, UNRAVEL_NEW_MEMORY)

EXPORTED void AnnotateBenignRace(const char *file, int line, void *object) {
    AnnotateBenignRaceSized(file, line, object, 1);
}

EXPORTED void AnnotateThreadName(const char *file, int line, const char *name) {
    (void)file, (void)line;
    struct thread *self = monitored_thread();
    if (self)
        log_text(self, EV_THREAD_NAME, self->id, name);
}
