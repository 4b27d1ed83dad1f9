/* access.c: records plain accesses. The inline check sends here the first touch of a byte at each
 * moment. */
#include "shadow/guarded.h"
#include "shadow/own.h"
#include "shadow/shared.h"

enum { DENSE_RANGE = 256 << 10 };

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

static struct change touch(struct thread *self, uint64_t word, struct access access) {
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
            update_own(self, place, cell, cell_extended(cell, access), access.flags))
            return none;
        unsigned relation = cell_relation(self, cell);
        struct memo *memo = cell_transition(self, cell, relation, access);
        struct cell wanted = cell_after(self, cell, memo, access);
        if (LIKELY(memo->outcome < MUST_SHARE && cell_replace(place, cell, wanted))) {
            if (memo->conflicts && (relation & CURRENT_IS_FOREIGN || access.site->exact_runs ||
                                    !has_met_writes(cell, access)))
                log_conflicts(self, word, &access, cell, relation, memo);
            return (struct change){cell, wanted};
        }
        if (memo->outcome == MUST_SPLIT) /* or one long range could split cells without end */
            site_warm(self, access.site, COST_OF_SPLIT);
    } else if (!writing && cell_shape(cell) < SHAPE_SPLIT &&
               slot_covers(self, *reader_slot(self, word), access.bytes)) {
        return none;
    }
    shared_access(self, word, access);
    return none;
}

static bool ignored(const struct thread *self, const struct site *site) {
    return site->flags & ACCESS_WRITE ? self->ignoring_writes : self->ignoring_reads;
}

/* Another thread has asked this one to move on. */
ALWAYS_INLINE void catch_up(struct thread *self) {
    if (UNLIKELY(self->cpu.filter != self->moment << FILTER_SHIFT))
        thread_advance(self);
}

static void touch_part(struct thread *self, uint64_t word, struct access access) {
    if (access.site->exact_runs || !touch_quickly(self, word, access))
        touch(self, word, access);
}

/* Neighbouring cells usually hold the same, and then the last change serves again. */
ALWAYS_INLINE void touch_words(struct thread *self, uint64_t word, uint64_t count, int64_t stride,
                               struct access access) {
    enum { FEW = 8 };
    struct change change = {.from.history = SHAPE_LOCKED};
    bool quickly = count <= FEW && !access.site->exact_runs;
    access.bytes = ALL_BYTES;
    while (count) {
        struct cell *place = cell_of(word);
        struct cell cell = cell_peek(place);
        bool again = cell.history == change.from.history && cell.state == change.from.state &&
                     cell.history != SHAPE_LOCKED;
        uint64_t done = 1;
        if (again && LIKELY(!access.site->exact_runs))
            done = count - cells_overwrite(place, count, 2 * stride, &change.from, &change.to);
        else if (covers(self, cell, access))
            done =
                count > FEW ? count - cells_overwrite(place, count, 2 * stride, &cell, &cell) : 1;
        else if (again ? !cell_replace(place, cell, change.to)
                       : !(quickly && touch_quickly(self, word, access)))
            change = touch(self, word, access);
        count -= done;
        word += done * (uint64_t)stride;
    }
}

void shadow_access_range(struct thread *self, uint64_t address, uint64_t size, struct site *site) {
    if (!size || UNLIKELY(ignored(self, site)))
        return;
    catch_up(self);
    struct access access = {site, stack_context(self), first_bytes(address, size),
                            site->flags & ~ACCESS_WORD};
    uint64_t end = address + size;
    site_warm(self, site, COST_OF_RUN);
    if (UNLIKELY(size >= DENSE_RANGE))
        shadow_expect_dense(address, size);
    if (access.bytes != ALL_BYTES) {
        touch_part(self, round_down(address, WORD_BYTES), access);
        address = MIN(round_down(address, WORD_BYTES) + WORD_BYTES, end);
    }
    uint64_t count = (end - address) / WORD_BYTES;
    if (access.flags)
        touch_words(self, address, count, WORD_BYTES,
                    (struct access){site, access.context, 0, access.flags | ACCESS_WRITE});
    else
        touch_words(self, address, count, WORD_BYTES, (struct access){site, access.context, 0, 0});
    address += count * WORD_BYTES;
    access.bytes = first_bytes(address, end - address);
    if (access.bytes)
        touch_part(self, address, access);
}

void shadow_access_ahead(struct thread *self, uint64_t address, uint64_t count, int64_t stride,
                         struct site *site) {
    if (site->exact_runs || site->publishes || ignored(self, site))
        return;
    catch_up(self);
    struct access access = {site, stack_context(self), ALL_BYTES, site->flags};
    if (site->size < WORD_BYTES) { /* only the words that the loop covers whole */
        uint64_t first = round_up(address, WORD_BYTES);
        if (stride == site->size && address % site->size == 0)
            touch_words(self, first, (address + count * site->size - first) / WORD_BYTES,
                        WORD_BYTES, access);
    } else if ((address | (uint64_t)stride) % WORD_BYTES == 0) {
        bool adjacent = stride == site->size;
        for (unsigned word = 0; word < (adjacent ? 1 : site->size / WORD_BYTES); word++)
            touch_words(self, address + (uint64_t)word * WORD_BYTES,
                        adjacent ? count * site->size / WORD_BYTES : count,
                        adjacent ? WORD_BYTES : stride, access);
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
    if (exact_allowance > 0)
        return;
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
    if (UNLIKELY(site->exact_runs && self->locks_held))
        sample_guarded(self, address, access);
    site_warm(self, site, COST_OF_RUN);
    if (UNLIKELY(site->separate_runs || site->publishes))
        store_separately(self, address - offset, access);
    else
        touch(self, address - offset, access);
}
