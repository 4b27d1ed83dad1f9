/* access.c: records plain accesses. The inline check sends here the first touch of a byte at each
 * moment. */
#include "shadow/readers.h"
#include "shadow/shared.h"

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

ALWAYS_INLINE void touch(struct thread *self, uint64_t word, struct access access) {
    struct cell *place = cell_of(word);
    struct cell cell = cell_peek(place);
    bool writing = access.flags & ACCESS_WRITE;
    if (covers(self, cell, access))
        return;
    if (LIKELY(cell_is_plain(cell))) {
        if (!writing && !cell.history && !range_holds(self->shadow.writable, word) &&
            mark_if_read_only(self, word))
            return;
        unsigned relation = cell_relation(self, cell);
        uint32_t shape = cell_shape(cell);
        if (writing && access.bytes == ALL_BYTES &&
            !(relation & (CURRENT_IS_FOREIGN | OLDER_IS_FOREIGN)))
            shape = relation = 0; /* nothing of it survives, so one memo serves for all */
        struct memo *memo = shape_after(self, shape, relation, access);
        if (LIKELY(memo->outcome < MUST_SHARE &&
                   cell_replace(place, cell, cell_after(self, cell, memo)))) {
            if (!memo->conflicts)
                return;
            uint64_t moments =
                (relation & CURRENT_IS_FOREIGN ? cell_current(cell) * 0x9e3779b97f4a7c15U : 0) ^
                (relation & OLDER_IS_FOREIGN ? cell_older(cell) : 0) ^ self->shadow.salt;
            if (memo->logged != moments) {
                memo->logged = moments;
                hand_over_shape(self, word, &access, cell);
            }
            return;
        }
    } else if (!writing && cell_shape(cell) < SHAPE_SPLIT &&
               slot_covers(self, *reader_slot(self, word), access.bytes)) {
        return;
    }
    shared_access(self, word, access);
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
    struct access access = {site, stack_context(self), (uint8_t)(ALL_BYTES << address % WORD_BYTES),
                            site->flags & ~ACCESS_WORD};
    uint64_t last = address + size - 1;
    for (uint64_t word = round_down(address, WORD_BYTES); word <= last; word += WORD_BYTES) {
        if (last - word < WORD_BYTES)
            access.bytes &= ALL_BYTES >> (WORD_BYTES - 1 - (last - word));
        touch(self, word, access);
        access.bytes = ALL_BYTES;
    }
}

/* Lets the inline check of an unaligned load see, in each cell, what the next one covers. */
static void look_ahead(struct thread *self, uint64_t address, uint64_t size) {
    for (uint64_t word = round_down(address, WORD_BYTES); word + WORD_BYTES < address + size;
         word += WORD_BYTES) {
        struct cell *place = cell_of(word);
        struct cell cell = cell_peek(place);
        struct cell next = cell_peek(place + 1);
        uint64_t wanted = cell.state & (next.state << WORD_BYTES | ~(uint64_t)CELL_LOOKAHEAD);
        if (wanted != cell.state && cell_current(cell) == self->moment &&
            cell_current(next) == self->moment)
            __sync_bool_compare_and_swap(&place->state, cell.state, wanted);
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
    if (UNLIKELY(site->separate_runs || site->publishes))
        store_separately(self, address - offset, access);
    else
        touch(self, address - offset, access);
}
