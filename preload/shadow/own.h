/* own.h: the common case of recording an access: a hot site, a cell of the thread's own, and an
 * answer that the memo has. All of it is inline, so that constant bytes and flags fold away. */
#ifndef SHADOW_OWN_H
#define SHADOW_OWN_H

#include "shadow/readers.h"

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
 * very instant loses its record unless we compare and swap. A lost read comes again, and a hot site
 * races again, but a lost store to a flag that we poll between sync calls would be a false alarm.
 */
ALWAYS_INLINE bool update_own(struct thread *self, struct cell *place, struct cell cell,
                              struct cell wanted, uint8_t flags) {
    enum { SWEEPING = 32 }; /* word loads at one moment, which is more than a polling loop makes */
    if (flags == ACCESS_WORD && self->shadow.updates < SWEEPING) {
        self->shadow.updates++;
        return cell_replace(place, cell, wanted);
    }
    cell_overwrite(place, wanted);
    return true;
}

/* Whether the owner of the cell, in reading, has already taken over from every foreign write. */
ALWAYS_INLINE bool has_met_writes(struct cell cell, struct access access) {
    return !(access.flags & ACCESS_WRITE) &&
           (cell.history & (CELL_FOREIGN | CELL_UNSEEN)) == CELL_FOREIGN;
}

/* Returns false, having changed nothing, if this is not the common case. */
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
            return update_own(self, place, cell, cell_extended(cell, access), access.flags);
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
           (!memo->conflicts || has_met_writes(cell, access) ||
            memo->logged == (cell_older(cell) ^ self->shadow.salt)) &&
           update_own(self, place, cell, cell_after(self, cell, memo, access), access.flags);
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
            update_own(self, place, cell, (struct cell){wanted, cell.history}, 0);
    }
}

/* The bytes of the first word that a range covers. */
static inline uint8_t first_bytes(uint64_t address, uint64_t size) {
    return (uint8_t)(((1U << MIN(size, WORD_BYTES)) - 1) << address % WORD_BYTES);
}

#endif
