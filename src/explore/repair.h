/* repair.h: the weakest memory orders under which a failure from stale loads is no longer found. */
#ifndef EXPLORE_REPAIR_H
#define EXPLORE_REPAIR_H

#include "explore/search.h"

/* A wrapped operation of a failing run. */
struct suspect {
    struct step step;
    const struct frame *stack;
    uint8_t order; /* its ATOMIC_ORDER in the repair */
};

struct repair {
    struct suspect suspects[SERIAL_RAISED];
    unsigned count;
    bool is_found;
    bool is_weakest;    /* each order was tried weaker */
    bool is_exhaustive; /* the search that confirmed it */
    uint64_t schedules; /* of that search */

    /* Set by the caller. Repeats a run, so that `stack_of` knows its steps in `search->history`. */
    bool (*repeat)(void *context, const struct history *run, GError **error);
    const struct frame *(*stack_of)(void *context, uint32_t stack);
    void *context;
};

/* `search->history` is the failing run, just repeated. This overwrites it. */
bool repair_search(struct repair *repair, struct search *search, GError **error);

static inline uint8_t written_order(const struct step *step) {
    return step->detail & ATOMIC_ORDER;
}

const char *order_name(uint8_t order);

#endif
