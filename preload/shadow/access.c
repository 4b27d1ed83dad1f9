/* access.c: records plain accesses. The inline check sends here the first touch of a byte at each
 * moment. */
#include "shadow/readers.h"
#include "shadow/shared.h"

enum { SHORT_RANGE = 64, DENSE_RANGE = 256 << 10 };

static __attribute__((noinline)) bool mark_if_read_only(struct thread *self, uint64_t word) {
    struct range same;
    if (!modules_read_only(word, &same)) {
        self->shadow.writable = same;
        return false;
    }
    if (word + WORD_BYTES > same.end)
        return false;
    cell_replace(cell_of(word), (struct cell){0}, (struct cell){0, SHAPE_READ_ONLY});
    return true;
}

ALWAYS_INLINE bool covers(const struct thread *self, struct cell cell, struct access access) {
    uint64_t needed = access.flags & ACCESS_WRITE ? (uint64_t)access.bytes << CELL_UNWRITTEN_SHIFT |
                                                        (access.flags & ACCESS_WORD ? CELL_BULK : 0)
                                                  : access.bytes;
    return cell_current(cell) == self->moment && !(cell.state & needed);
}

/* Whether the cell's filter bits alone can stand for the access. */
ALWAYS_INLINE bool may_extend(const struct thread *self, struct cell cell, struct access access) {
    if (!access.site->extends || cell_current(cell) != self->moment || access.bytes == ALL_BYTES)
        return false;
    if (!(access.flags & ACCESS_WRITE))
        return !(cell.history & CELL_UNSEEN);
    return access.site->size - 1U < WORD_BYTES && !(cell.history & CELL_FOREIGN) &&
           !(cell.state & CELL_BULK) && (cell.state & CELL_UNWRITTEN) != CELL_UNWRITTEN;
}

/* Changes a cell that no other thread is known to use. Another thread that takes it over in this
 * very instant loses its record unless we compare and swap. That matters to a thread that polls a
 * flag between sync calls, so only one that has swept many cells at this moment goes without. */
ALWAYS_INLINE bool update_own(struct thread *self, struct cell *place, struct cell cell,
                              struct cell wanted) {
    enum { SWEEPING = 64 };
    if (self->shadow.updates < SWEEPING) {
        self->shadow.updates++;
        return cell_replace(place, cell, wanted);
    }
    cell_overwrite(place, wanted);
    return true;
}

ALWAYS_INLINE void log_conflicts(struct thread *self, uint64_t word, const struct access *access,
                                 struct cell cell, unsigned relation, struct memo *memo) {
    uint64_t moments =
        (relation & CURRENT_IS_FOREIGN ? cell_current(cell) * 0x9e3779b97f4a7c15U : 0) ^
        (relation & OLDER_IS_FOREIGN ? cell_older(cell) : 0) ^ self->shadow.salt;
    if (memo->logged != moments && hand_over_shape(self, word, access, cell))
        memo->logged = moments;
}

/* A change that the same access would also make to an equal cell, with nothing more to log. */
struct change {
    struct cell from, to;
};

ALWAYS_INLINE struct change touch(struct thread *self, uint64_t word, struct access access) {
    struct cell *place = cell_of(word);
    struct cell cell = cell_peek(place);
    bool writing = access.flags & ACCESS_WRITE;
    const struct change none = {.from.history = SHAPE_LOCKED};
    if (covers(self, cell, access))
        return none;
    if (LIKELY(cell_is_plain(cell))) {
        if (!cell.history && !writing && !range_holds(self->shadow.writable, word) &&
            mark_if_read_only(self, word))
            return none;
        if (!cell.history)
            shadow_note_first_touch(place);
        if (may_extend(self, cell, access) &&
            update_own(self, place, cell, cell_extended(cell, access)))
            return none;
        unsigned relation = cell_relation(self, cell);
        struct memo *memo = cell_transition(self, cell, relation, access);
        struct cell wanted = cell_after(self, cell, memo, access);
        if (LIKELY(memo->outcome < MUST_SHARE && cell_replace(place, cell, wanted))) {
            if (memo->conflicts)
                log_conflicts(self, word, &access, cell, relation, memo);
            return (struct change){cell, wanted};
        }
    } else if (!writing && cell_shape(cell) < SHAPE_SPLIT &&
               slot_covers(self, *reader_slot(self, word), access.bytes)) {
        return none;
    }
    shared_access(self, word, access);
    return none;
}

/* The common case of touch(): a hot site, a cell of this thread's, and a known answer. */
ALWAYS_INLINE bool touch_quickly(struct thread *self, uint64_t word, struct access access) {
    struct cell *place = cell_of(word);
    struct cell cell = cell_peek(place);
    uint64_t age = self->moment - cell_current(cell);
    unsigned relation = cell.history & CELL_FOREIGN ? OLDER_IS_FOREIGN : 0;
    if (UNLIKELY(!cell_is_plain(cell)))
        return !(access.flags & ACCESS_WRITE) && cell_shape(cell) < SHAPE_SPLIT &&
               reader_record_quickly(self, word, access);
    if (age == 0) {
        if (covers(self, cell, access))
            return true;
        if (may_extend(self, cell, access))
            return update_own(self, place, cell, cell_extended(cell, access));
        relation |= CURRENT_IS_NOW;
    } else if (age > self->moment - self->first_moment &&
               (cell.history || (uint64_t)place % PAGE_BYTES == 0 ||
                !(access.flags & ACCESS_WRITE || range_holds(self->shadow.writable, word)))) {
        return false;
    }
    struct essence essence = essence_of(cell, relation, access, true);
    struct question question =
        question_of(essence.shape, essence.filter, essence.relation | SITE_IS_HOT, essence.access);
    const struct memo *memo = memo_for(self, question);
    return memo_answers(memo, question) && memo->outcome < MUST_SHARE &&
           (!memo->conflicts || memo->logged == (cell_older(cell) ^ self->shadow.salt)) &&
           update_own(self, place, cell, cell_after(self, cell, memo, access));
}

/* Lets the inline check of an unaligned load see, in each cell, what the next one covers. */
ALWAYS_INLINE void look_ahead(struct thread *self, uint64_t address, uint64_t size) {
    for (uint64_t word = round_down(address, WORD_BYTES); word + WORD_BYTES < address + size;
         word += WORD_BYTES) {
        struct cell *place = cell_of(word);
        struct cell cell = cell_peek(place);
        struct cell next = cell_peek(place + 1);
        uint64_t wanted = cell.state & (next.state << WORD_BYTES | ~(uint64_t)CELL_LOOKAHEAD);
        if (wanted != cell.state && cell_current(cell) == self->moment &&
            cell_current(next) == self->moment)
            update_own(self, place, cell, (struct cell){wanted, cell.history});
    }
}

/* Returns how many bytes at the end are left to do. */
ALWAYS_INLINE uint64_t touch_range_quickly(struct thread *self, uint64_t address, uint64_t size,
                                           struct access access) {
    for (uint64_t end = address + size; address < end; address = (address | (WORD_BYTES - 1)) + 1) {
        unsigned offset = address % WORD_BYTES;
        access.bytes = (uint8_t)(((1U << MIN(end - address, WORD_BYTES)) - 1) << offset);
        if (!touch_quickly(self, address - offset, access))
            return end - address;
    }
    return 0;
}

bool shadow_access_quickly(uint64_t address, struct site *site) {
    struct thread *self = thread_at_full_level();
    unsigned offset = address % WORD_BYTES;
    unsigned size = site->size;
    struct access access = {site, self->cpu.top->context, ALL_BYTES, site->flags};
    if (UNLIKELY(site->exact_runs | site->publishes | self->ignoring_reads |
                 self->ignoring_writes) ||
        self->cpu.filter != self->moment << FILTER_SHIFT || !access.context)
        return false;
    if (offset + size <= WORD_BYTES) {
        access.bytes = (uint8_t)(((1U << size) - 1) << offset);
        access.flags &= offset & (size - 1) ? ~ACCESS_WORD : ~0;
        return touch_quickly(self, address - offset, access);
    }
    access.flags &= ~ACCESS_WORD;
    if (touch_range_quickly(self, address, size, access))
        return false;
    if (offset && !(access.flags & ACCESS_WRITE))
        look_ahead(self, address, size);
    return true;
}

/* Counts a run of the site towards its becoming hot. */
ALWAYS_INLINE void warm(struct site *site) {
    uint16_t runs = site->exact_runs;
    if (UNLIKELY(runs)) {
        site->exact_runs = runs - 1;
        site->extends = runs == 1 && site->walks;
    }
}

static bool ignored(const struct thread *self, const struct site *site) {
    return site->flags & ACCESS_WRITE ? self->ignoring_writes : self->ignoring_reads;
}

/* Another thread has asked this one to move on. */
ALWAYS_INLINE void catch_up(struct thread *self) {
    if (UNLIKELY(self->cpu.filter != self->moment << FILTER_SHIFT))
        thread_advance(self);
}

void shadow_access_range(struct thread *self, uint64_t address, uint64_t size, struct site *site) {
    if (!size || UNLIKELY(ignored(self, site)))
        return;
    catch_up(self);
    struct access access = {site, stack_context(self), 0, site->flags & ~ACCESS_WORD};
    if (size <= SHORT_RANGE && !site->exact_runs) {
        uint64_t left = touch_range_quickly(self, address, size, access);
        if (!left)
            return;
        address += size - left;
        size = left;
    }
    access.bytes = (uint8_t)(ALL_BYTES << address % WORD_BYTES);
    uint64_t last = address + size - 1;
    struct change change = {.from.history = SHAPE_LOCKED};
    warm(site);
    if (UNLIKELY(size >= DENSE_RANGE))
        shadow_expect_dense(address, size);
    for (uint64_t word = round_down(address, WORD_BYTES); word <= last; word += WORD_BYTES) {
        struct cell *place = cell_of(word);
        struct cell cell = cell_peek(place);
        if (last - word < WORD_BYTES - 1) {
            access.bytes &= ALL_BYTES >> (WORD_BYTES - 1 - (last - word));
        } else if (cell.history == change.from.history && cell.state == change.from.state &&
                   cell.history != SHAPE_LOCKED && update_own(self, place, cell, change.to)) {
            continue;
        }
        change = touch(self, word, access);
        if (access.bytes != ALL_BYTES)
            change.from.history = SHAPE_LOCKED;
        access.bytes = ALL_BYTES;
    }
}

static __attribute__((noinline)) void store_separately(struct thread *self, uint64_t word,
                                                       struct access access) {
    struct site *site = access.site;
    /* The analyzer must have every edge into this thread before it draws one out of it. */
    if (self->shadow.took_over_at == self->moment)
        thread_advance(self);
    touch(self, word, access);
    thread_advance(self);
    uint8_t runs = site->separate_runs;
    if (runs)
        site->separate_runs = runs - 1;
    if (runs <= 1 && !site->publishes && site->branch)
        *site->branch = BRANCH_ON_MISS;
}

void shadow_access(struct thread *self, uint64_t address, struct site *site) {
    unsigned offset = address % WORD_BYTES;
    unsigned size = site->size;
    if (offset + size > WORD_BYTES) {
        shadow_access_range(self, address, size, site);
        if (!(site->flags & ACCESS_WRITE) && offset)
            look_ahead(self, address, size);
        return;
    }
    if (UNLIKELY(ignored(self, site)))
        return;
    catch_up(self);
    struct access access = {site, stack_context(self), (uint8_t)(((1U << size) - 1) << offset),
                            offset & (size - 1) ? site->flags & ~ACCESS_WORD : site->flags};
    warm(site);
    if (UNLIKELY(site->separate_runs || site->publishes))
        store_separately(self, address - offset, access);
    else
        touch(self, address - offset, access);
}
