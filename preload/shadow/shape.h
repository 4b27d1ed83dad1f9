/* shape.h: the accesses that a cell holds, apart from their moments. Shapes are interned, and an
 * access takes one shape to another, so the usual update of a cell is one table lookup. */
#ifndef SHADOW_SHAPE_H
#define SHADOW_SHAPE_H

#include "runtime/stacks.h"
#include "shadow/shadow.h"

enum { SHAPE_ENTRIES = 7 };

struct shape_entry {
    uint32_t stack;
    uint8_t bytes;
    uint8_t flags; /* enum access_flag */
    uint16_t older;
};

struct shape {
    uint64_t count;
    struct shape_entry entries[SHAPE_ENTRIES];
};

extern struct shape *shapes; /* the first is empty */

/* An access that is being recorded, within one word. */
struct access {
    struct site *site;
    uint32_t context;
    uint8_t bytes;
    uint8_t flags;
};

/* How a cell's moments stand to the thread that touches it. */
enum relation {
    CURRENT_IS_NOW = 1,
    CURRENT_IS_FOREIGN = 2,
    OLDER_IS_FOREIGN = 4,
    ON_ONE_LANE = 8,
    ONE_MOMENT_ONLY = 16, /* not a cell but a reader's slot, which has no older moment */
};

enum outcome {
    OLDER_STAYS,
    OLDER_FROM_CURRENT,
    OLDER_GONE,
    MUST_SHARE, /* too many moments, unless reads are kept per thread */
    MUST_SPLIT  /* too many moments or stacks for a shape */
};

void shapes_start(void);

/* Interns the entries, which must not be more than SHAPE_ENTRIES. Returns false if no id is left.
 */
bool shape_intern(const struct shape_entry *entries, unsigned count, uint32_t *id);

uint32_t access_stack(const struct access *access);

/* Fills in the memo's answer, and marks the memo as reusable if the answer always holds. */
void shape_compute(struct memo *memo, uint32_t shape, unsigned relation, struct access access);

ALWAYS_INLINE unsigned cell_relation(const struct thread *self, struct cell cell) {
    uint64_t current = cell_current(cell);
    uint64_t older = cell_older(cell);
    unsigned relation = older && moment_is_foreign(self, older) ? OLDER_IS_FOREIGN : 0;
    if (current == self->moment)
        return relation | CURRENT_IS_NOW;
    if (!moment_is_foreign(self, current))
        return relation;
    return relation | CURRENT_IS_FOREIGN | ((current ^ older) >> LANE_STEP_BITS ? 0 : ON_ONE_LANE);
}

ALWAYS_INLINE struct memo *shape_after(struct thread *self, uint32_t shape, unsigned relation,
                                       struct access access) {
    uint64_t origin = (uint64_t)access.context << 32 | access.site->id;
    uint64_t situation = shape | (uint64_t)access.bytes << 24 | (uint64_t)relation << 32 |
                         (uint64_t)access.flags << 40;
    struct memo *memo = &self->caches.memo[hash_bits(origin + situation * 0x10001001, MEMO_BITS)];
    if (UNLIKELY(memo->origin != origin || memo->situation != situation)) {
        memo->origin = origin;
        memo->situation = situation;
        shape_compute(memo, shape, relation, access);
    }
    return memo;
}

/* The cell after an access whose outcome is one of the first three. */
ALWAYS_INLINE struct cell cell_after(const struct thread *self, struct cell cell,
                                     const struct memo *memo) {
    uint64_t older = memo->outcome == OLDER_STAYS          ? cell.history
                     : memo->outcome == OLDER_FROM_CURRENT ? cell.state
                                                           : 0;
    return (struct cell){self->moment << FILTER_SHIFT | memo->uncovered,
                         older >> FILTER_SHIFT << FILTER_SHIFT | memo->shape};
}

#endif
