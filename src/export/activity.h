/* activity.h: turns events into what a timeline draws: holds, waits and the arrows of order.
 * Moments are event numbers, since a trace has an exact order but only rough times. */
#ifndef EXPORT_ACTIVITY_H
#define EXPORT_ACTIVITY_H

#include "analyze/analyzer.h"
#include "analyze/table.h"
#include "report/describe.h"

enum stroke_kind { STROKE_HOLD, STROKE_WAIT, STROKE_ARROW };

struct stroke {
    enum stroke_kind kind;
    struct lane *lane;
    struct lane *other;         /* where an arrow starts, or the thread awaited */
    struct sync_object *object; /* NULL for a creation or a join */
    const struct frame *stack;
    uint64_t from, to;
    bool unfinished;
};

struct lane {
    unsigned index;
    struct thread_info thread;
    uint64_t first, last; /* `last` is 0 until the thread ends */
    struct stroke wait;   /* under way if its `lane` is set */
    uint64_t waiting_since;
    bool is_in_the_way; /* someone held the awaited lock as the wait began */
};

struct sync_object {
    struct location location;
    uint8_t flags;
    uint64_t acquisitions, waits, waited;      /* `waited`: nanoseconds */
    const struct frame *locked_at, *waited_at; /* first, and last */
    uint64_t holders;
    struct lane *released_by;
    uint64_t released_at;
};

struct activity {
    struct analyzer *analyzer;
    void (*draw)(void *context, const struct stroke *stroke); /* as each ends */
    void *context;
    GPtrArray *lanes, *objects;
    uint64_t number, time;
    struct table lanes_by_id, objects_by_address, holds, process_ends;
};

void activity_init(struct activity *activity, struct analyzer *analyzer,
                   void (*draw)(void *, const struct stroke *), void *context);
void activity_clear(struct activity *activity);

/* Call it from the analyzer's observer. */
void activity_consume(struct activity *activity, const struct event *event, uint64_t number);

struct lane *activity_lane(struct activity *activity, uint32_t process, uint32_t thread);
uint64_t activity_lane_end(const struct activity *activity, const struct lane *lane);

/* The holds and waits still under way (struct stroke). The caller frees the array. */
GArray *activity_unfinished(const struct activity *activity);

/* "mutex m", "thread 2", "create" or "join". */
const char *stroke_subject(const struct stroke *stroke, struct describer *describer);
const char *lane_label(const struct lane *lane, struct describer *describer);
const char *sync_object_label(const struct sync_object *object, struct describer *describer);
/* "pick at stock.c:12", or "". */
const char *stack_label(const struct frame *stack, struct describer *describer);

#endif
