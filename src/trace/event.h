/* event.h: one event of the merged stream, the same live and from a trace.
 *
 * The stream's order agrees with happens-before. A module or frame is defined before its use. A
 * hand-over comes after every event that the earlier thread logged below `earlier.position`. */
#ifndef TRACE_EVENT_H
#define TRACE_EVENT_H

#include <stddef.h>

#include "protocol/event.h"

struct event {
    uint8_t kind;
    uint8_t flags;
    uint16_t size;
    uint32_t process; /* from 1; 0 for an event about the whole run */
    uint32_t thread;  /* from 0 within a process, never reused */
    uint32_t stack;   /* 0: none */
    uint64_t position;
    uint64_t object;
    uint64_t arg;
    union {
        const char *text; /* TRAIT_TEXT: `size` bytes and a NUL, valid during the call */
        struct {
            uint64_t position;
            uint32_t thread;
            uint32_t stack;
            uint8_t flags;
        } earlier; /* EV_HANDOVER */
    };
};

/* The unlock of an EV_STREAK, at the position of the given event. */
static inline struct event streak_unlock(const struct event *streak) {
    return (struct event){.kind = EV_UNLOCK,
                          .flags = streak->flags & OBJECT_TYPE_MASK,
                          .process = streak->process,
                          .thread = streak->thread,
                          .position = streak->position,
                          .object = streak->object};
}

/* Whatever consumes the stream: the analyzer, the trace writer, dump. */
struct event_sink {
    void (*consume)(void *context, const struct event *events, size_t count);
    void *context;
};

#endif
