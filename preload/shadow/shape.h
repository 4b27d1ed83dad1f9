/* shape.h: the accesses that a cell holds, apart from their moments. Shapes are interned, and an
 * access takes one shape to another, so the usual update of a cell is one table lookup. */
#ifndef SHADOW_SHAPE_H
#define SHADOW_SHAPE_H

#include "runtime/stacks.h"
#include "shadow/shadow.h"

enum { SHAPE_ENTRIES = 7 };

struct shape_entry {
    uint32_t stack;
    uint8_t bytes; /* 0: it only lends its stack to the filter bits */
    uint8_t flags; /* enum access_flag */
    uint16_t older;
};

struct shape {
    uint64_t count;
    struct shape_entry entries[SHAPE_ENTRIES];
};

/* A shape under construction, with room for extensions and a new access. */
struct draft {
    unsigned count;
    struct shape_entry entries[SHAPE_ENTRIES + 3];
};

extern struct shape *shapes; /* the first is empty */

/* An access that is being recorded, within one word. */
struct access {
    struct site *site;
    uint32_t context;
    uint8_t bytes;
    uint8_t flags;
};

/* Until the process has spent this on exact records, no site grows hot. Most tests never do. */
extern _Atomic int32_t exact_allowance;

enum { COST_OF_RUN = 1, COST_OF_SPLIT = 16 };

/* Counts a run of the site towards its becoming hot. */
ALWAYS_INLINE void site_warm(struct thread *self, struct site *site, uint32_t cost) {
    enum { BATCH = 1024 };
    uint16_t runs = site->exact_runs;
    if (LIKELY(!runs))
        return;
    if (atomic_load_explicit(&exact_allowance, memory_order_relaxed) <= 0) {
        site->exact_runs = runs - 1;
        site->extends = runs == 1 && site->walks;
    } else if ((self->shadow.spent += cost) >= BATCH) {
        exact_allowance -= BATCH;
        self->shadow.spent = 0;
    }
}

/* How a cell's moments stand to the thread that touches it. */
enum relation {
    CURRENT_IS_NOW = 1,
    CURRENT_IS_FOREIGN = 2,
    OLDER_IS_FOREIGN = 4,
    ON_ONE_LANE = 8,
    ONE_MOMENT_ONLY = 16, /* not a cell but a reader's slot, which has no older moment */
    SITE_IS_HOT = 32,
    FILTER_LEFT_OUT = 64, /* the answer's filter bits add to the cell's */
    BYTES_LEFT_OUT = 128  /* only the access's halves are given; its bytes go into the filter */
};

enum outcome {
    OLDER_STAYS,
    OLDER_FROM_CURRENT,
    OLDER_GONE,
    MUST_SHARE, /* too many moments, unless reads are kept per thread */
    MUST_SPLIT  /* too many moments or stacks for a shape */
};

void shapes_start(void);

/* Interns the draft, merging stacks if it has too many. */
uint32_t shape_of(struct draft *draft);
/* The shape's entries, and those that a cell's filter bits stand for. */
void shape_unfold(struct draft *draft, uint32_t shape, uint32_t filter);
/* Joins entries that differ only in their bytes, or if `coarsely` also in their stacks. */
void draft_merge(struct draft *draft, bool coarsely);

/* A set of bytes itself if it is made of whole halves, else MIXED_BYTES. */
enum { MIXED_BYTES = 0x66 };
extern uint8_t byte_classes[ALL_BYTES + 1];

uint32_t access_stack(const struct access *access);

/* transition.c: fills in the memo's answer. */
void shape_compute(struct memo *memo, uint32_t shape, uint32_t filter, unsigned relation,
                   struct access access);

ALWAYS_INLINE unsigned cell_relation(const struct thread *self, struct cell cell) {
    uint64_t current = cell_current(cell);
    uint64_t older = cell_older(cell);
    unsigned relation = older && moment_is_foreign(self, older) ? OLDER_IS_FOREIGN : 0;
    if (current == self->moment)
        return relation | CURRENT_IS_NOW;
    if (!current || !moment_is_foreign(self, current))
        return relation;
    return relation | CURRENT_IS_FOREIGN | ((current ^ older) >> LANE_STEP_BITS ? 0 : ON_ONE_LANE);
}

/* Everything that a transition depends on. */
struct question {
    uint64_t origin, situation;
};

ALWAYS_INLINE struct question question_of(uint32_t shape, uint32_t filter, unsigned relation,
                                          struct access access) {
    return (struct question){(uint64_t)access.context << 32 | access.site->id,
                             (filter & CELL_FILTER) | (uint64_t)shape << 24 |
                                 (uint64_t)access.bytes << 56 | (uint64_t)relation << 48 |
                                 (access.flags & (ACCESS_WORD | ACCESS_ATOMIC)) << 8};
}

ALWAYS_INLINE bool memo_answers(const struct memo *memo, struct question question) {
    return memo->origin == question.origin && memo->situation == question.situation;
}

/* Two memos share a cache line. Returns the second unless the first answers. */
ALWAYS_INLINE struct memo *memo_for(struct thread *self, struct question question) {
    uint64_t mixed = question.origin + question.situation + (question.situation >> 29);
    struct memo *first =
        &self->caches.memo[2 * (hash_bits(mixed, MEMO_BITS - 1) & self->caches.memo_growth.mask)];
    return LIKELY(memo_answers(first, question)) ? first : first + 1;
}

ALWAYS_INLINE struct memo *shape_after(struct thread *self, uint32_t shape, uint32_t filter,
                                       unsigned relation, struct access access) {
    relation |= access.site->exact_runs ? 0 : SITE_IS_HOT;
    struct question question = question_of(shape, filter, relation, access);
    struct memo *memo = memo_for(self, question);
    if (UNLIKELY(!memo_answers(memo, question))) {
        growth_note_miss(&self->caches.memo_growth, 63, (1 << (MEMO_BITS - 1)) - 1);
        memo--;
        memo[1] = memo[0];
        memo->origin = question.origin;
        memo->situation = question.situation;
        shape_compute(memo, shape, filter, relation, access);
    }
    return memo;
}

static inline uint8_t whole_halves(uint8_t bytes) {
    return (bytes & 0x0f ? 0x0f : 0) | (bytes & 0xf0 ? 0xf0 : 0);
}

ALWAYS_INLINE bool is_odd_part(uint8_t bytes) {
    return __builtin_constant_p(bytes) ? bytes != whole_halves(bytes)
                                       : byte_classes[bytes] == MIXED_BYTES;
}

/* What of a cell and an access their transition needs to know. Leaving out the rest keeps the
 * memo small. */
struct essence {
    uint32_t shape, filter;
    unsigned relation;
    struct access access;
};

ALWAYS_INLINE struct essence essence_of(struct cell cell, unsigned relation, struct access access,
                                        bool hot) {
    bool writing = access.flags & ACCESS_WRITE;
    uint32_t filter = (uint32_t)cell.state;
    if (writing && access.bytes == ALL_BYTES &&
        !(relation & (CURRENT_IS_FOREIGN | OLDER_IS_FOREIGN)))
        return (struct essence){0, CELL_UNCOVERED, 0, access};
    if (!hot)
        return (struct essence){cell_shape(cell), filter, relation, access};
    bool amid_bulk = writing && relation & CURRENT_IS_NOW && filter & CELL_BULK;
    if (is_odd_part(access.bytes) && !amid_bulk &&
        (!writing || access.site->size - 1U < WORD_BYTES)) {
        relation |= BYTES_LEFT_OUT;
        access.bytes = whole_halves(access.bytes);
        access.flags |= ACCESS_WORD;
    }
    if (!(relation & CURRENT_IS_NOW))
        filter = (filter & CELL_BULK) | byte_classes[(uint8_t)filter] |
                 (uint32_t)byte_classes[(uint8_t)(filter >> CELL_UNWRITTEN_SHIFT)]
                     << CELL_UNWRITTEN_SHIFT;
    else if (!writing || (access.flags & ACCESS_WORD && !amid_bulk))
        return (struct essence){cell_shape(cell), CELL_UNCOVERED, relation | FILTER_LEFT_OUT,
                                access};
    return (struct essence){cell_shape(cell), filter, relation, access};
}

ALWAYS_INLINE struct memo *cell_transition(struct thread *self, struct cell cell, unsigned relation,
                                           struct access access) {
    struct essence essence = essence_of(cell, relation, access, !access.site->exact_runs);
    return shape_after(self, essence.shape, essence.filter, essence.relation, essence.access);
}

ALWAYS_INLINE struct cell cell_extended(struct cell cell, struct access access) {
    uint64_t written =
        access.flags & ACCESS_WRITE ? (uint64_t)access.bytes << CELL_UNWRITTEN_SHIFT : 0;
    return (struct cell){cell.state & ~(written | access.bytes), cell.history};
}

/* The cell after an access whose outcome is one of the first three. */
ALWAYS_INLINE struct cell cell_after(const struct thread *self, struct cell cell,
                                     const struct memo *memo, struct access access) {
    uint64_t older = memo->outcome == OLDER_STAYS          ? cell.history
                     : memo->outcome == OLDER_FROM_CURRENT ? cell.state
                                                           : 0;
    uint64_t state = self->moment << FILTER_SHIFT | memo->uncovered;
    if (UNLIKELY(memo->situation >> 48 & FILTER_LEFT_OUT))
        state = cell.state & (state | CELL_BULK);
    return cell_extended(
        (struct cell){state, older >> FILTER_SHIFT << FILTER_SHIFT | memo->history}, access);
}

#endif
