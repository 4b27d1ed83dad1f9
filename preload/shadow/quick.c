/* quick.c: where the inline check goes on a miss. Each handler does little, so that it saves few
 * registers, and passes on what it cannot do: first a habit, then the memo, then the general path.
 */
#include "shadow/own.h"

ALWAYS_INLINE bool is_usual(const struct thread *self) {
    return !(self->ignoring_reads | self->ignoring_writes | (uint8_t)self->cpu.filter);
}

ALWAYS_INLINE bool is_plainly_hot(const struct site *site) {
    return !(site->exact_runs | site->separate_runs | site->publishes);
}

ALWAYS_INLINE bool any_bytes(uint64_t address, struct site *site, uint64_t flags) {
    struct thread *self = thread_at_full_level();
    uint64_t size = site->size;
    if (!is_usual(self) || !is_plainly_hot(site))
        return false;
    struct access access = {site, stack_context_quickly(self), 0,
                            address & (size - 1) ? flags & ~ACCESS_WORD : flags};
    for (uint64_t at = address; at < address + size; at = round_down(at, WORD_BYTES) + WORD_BYTES) {
        access.bytes = first_bytes(at, address + size - at);
        if (!access.context || !touch_quickly(self, round_down(at, WORD_BYTES), access, NULL))
            return false;
    }
    if (!(flags & ACCESS_WRITE) && address % WORD_BYTES + size > WORD_BYTES)
        look_ahead(self, address, size);
    return true;
}

KEEPS_REGISTERS void quick_any(struct miss miss) {
    uint64_t flags = miss.site->flags;
    if (!(flags & ACCESS_WRITE ? any_bytes(miss.address, miss.site, flags | ACCESS_WRITE)
                               : any_bytes(miss.address, miss.site, flags & ~ACCESS_WRITE)))
        thunk_access_slowly(miss);
}

ALWAYS_INLINE bool may_extend_by_reading(const struct thread *self, struct cell cell) {
    return cell_current(cell) == self->moment && !(cell.history & (CELL_SHARED | CELL_UNSEEN));
}

/* An unaligned load is a step through an array of bytes, so it may extend cells whatever its size.
 */
ALWAYS_INLINE bool extend_unaligned(uint64_t address, const struct site *site) {
    struct thread *self = thread_at_full_level();
    struct cell *place = cell_of(address);
    struct cell cell = cell_peek(place);
    uint64_t bytes = ((1U << site->size) - 1) << address % WORD_BYTES;
    if (site->flags & ACCESS_WRITE || !is_usual(self) || !is_plainly_hot(site) ||
        !may_extend_by_reading(self, cell))
        return false;
    if (bytes > ALL_BYTES) {
        struct cell next = cell_peek(place + 1);
        if (!may_extend_by_reading(self, next))
            return false;
        if (next.state & bytes >> WORD_BYTES) {
            next.state &= ~(bytes >> WORD_BYTES);
            cell_overwrite(place + 1, next);
        }
        cell.state = state_seeing_ahead(cell, next);
    }
    cell_overwrite(place, (struct cell){cell.state & ~(bytes & ALL_BYTES), cell.history});
    return true;
}

static KEEPS_REGISTERS void quick_unaligned(struct miss miss) {
    if (!extend_unaligned(miss.address, miss.site))
        quick_any(miss);
}

/* Only a hot site that does not publish has habits. */
ALWAYS_INLINE bool by_habit(uint64_t address, struct site *site, uint64_t bytes) {
    struct thread *self = thread_at_full_level();
    return LIKELY(is_usual(self)) &&
           touch_by_habit(self, address,
                          (struct access){site, stack_context_quickly(self), bytes, site->flags});
}

KEEPS_REGISTERS void quick_scalar(struct miss miss) {
    unsigned size = miss.site->size;
    if (UNLIKELY(miss.address & (size - 1)))
        quick_unaligned(miss);
    else if (UNLIKELY(!by_habit(miss.address, miss.site,
                                ((1U << size) - 1) << miss.address % WORD_BYTES)))
        quick_any(miss);
}

KEEPS_REGISTERS void quick_vector(struct miss miss) {
    uint64_t word = miss.address;
    uint64_t end = word + miss.site->size;
    struct access access = {miss.site, 0, ALL_BYTES, miss.site->flags};
    while (word % WORD_BYTES == 0 && word < end && is_usual(thread_at_full_level()) &&
           (covers(thread_at_full_level(), cell_peek(cell_of(word)), access) ||
            by_habit(word, miss.site, ALL_BYTES)))
        word += WORD_BYTES;
    if (word < end)
        quick_any(miss);
}
