/* quick.c: where the inline check goes on a miss. There is a handler for each common kind of
 * access, which deals with the thread's own cells and saves only the registers that it uses. What
 * it cannot do goes on to one for any access, and from there to the general path. */
#include "shadow/own.h"

/* The memo knows a site's other flags by the site. */
enum { LOAD = ACCESS_WORD, STORE = ACCESS_WRITE | ACCESS_WORD, HALF_BYTES = WORD_BYTES / 2 };

ALWAYS_INLINE bool is_usual(const struct thread *self, const struct site *site) {
    return !(site->exact_runs | site->publishes | self->ignoring_reads | self->ignoring_writes |
             (uint8_t)self->cpu.filter);
}

/* The context is 0 if the access needs the general path. */
ALWAYS_INLINE struct access begin(struct thread *self, struct site *site, uint64_t bytes,
                                  uint64_t flags) {
    return (struct access){site, LIKELY(is_usual(self, site)) ? stack_context_quickly(self) : 0,
                           bytes, flags};
}

ALWAYS_INLINE bool any_bytes(uint64_t address, struct site *site, uint64_t flags) {
    struct thread *self = thread_at_full_level();
    uint64_t size = site->size;
    struct access access =
        begin(self, site, 0, address & (size - 1) ? flags & ~ACCESS_WORD : flags);
    if (!access.context)
        return false;
    for (uint64_t at = address; at < address + size; at = round_down(at, WORD_BYTES) + WORD_BYTES) {
        access.bytes = first_bytes(at, address + size - at);
        if (!touch_quickly(self, round_down(at, WORD_BYTES), access, ANY_CELLS, NULL))
            return false;
    }
    if (!(flags & ACCESS_WRITE) && address % WORD_BYTES)
        look_ahead(self, address, size);
    return true;
}

__attribute__((noinline)) MISS_HANDLER quick_load(struct miss miss) {
    if (!any_bytes(miss.address, miss.site, miss.site->flags & ACCESS_WORD))
        thunk_access_slowly(miss);
}

__attribute__((noinline)) MISS_HANDLER quick_store(struct miss miss) {
    if (!any_bytes(miss.address, miss.site, miss.site->flags | ACCESS_WRITE))
        thunk_access_slowly(miss);
}

ALWAYS_INLINE bool may_extend_by_reading(const struct thread *self, struct cell cell) {
    return cell_current(cell) == self->moment && !(cell.history & (CELL_SHARED | CELL_UNSEEN));
}

/* An unaligned load is a step through an array of bytes, so it may extend cells whatever its size. */
ALWAYS_INLINE bool extend_unaligned(uint64_t address, const struct site *site) {
    struct thread *self = thread_at_full_level();
    struct cell *place = cell_of(address);
    struct cell cell = cell_peek(place);
    uint64_t bytes = ((1U << site->size) - 1) << address % WORD_BYTES;
    if (!is_usual(self, site) || !may_extend_by_reading(self, cell))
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

static __attribute__((noinline)) MISS_HANDLER load_unaligned(struct miss miss) {
    if (!extend_unaligned(miss.address, miss.site))
        quick_load(miss);
}

ALWAYS_INLINE bool within_word(uint64_t address, struct site *site, uint64_t size, uint64_t flags) {
    struct thread *self = thread_at_full_level();
    struct access access =
        begin(self, site, size == WORD_BYTES ? ALL_BYTES : ((1U << size) - 1) << address % WORD_BYTES, flags);
    if (size < WORD_BYTES && (is_odd_part(access.bytes) != (size < HALF_BYTES) || access.bytes == ALL_BYTES))
        __builtin_unreachable();
    return access.context && touch_quickly(self, address, access, OWN_CELLS, NULL);
}

ALWAYS_INLINE bool whole_words(uint64_t address, struct site *site, uint64_t flags) {
    struct thread *self = thread_at_full_level();
    struct access access = begin(self, site, ALL_BYTES, flags);
    uint64_t end = address + site->size;
    while (access.context && address < end && touch_quickly(self, address, access, OWN_CELLS, NULL))
        address += WORD_BYTES;
    return address >= end;
}

#define HANDLER(name, alignment, if_unaligned, attempt, otherwise) \
    MISS_HANDLER name(struct miss miss) {                          \
        if (UNLIKELY(miss.address % (alignment)))                  \
            if_unaligned(miss);                                    \
        else if (UNLIKELY(!(attempt)))                             \
            otherwise(miss);                                       \
    }

#define HANDLERS(name, size)                                                                \
    HANDLER(quick_load_##name, size, load_unaligned, within_word(miss.address, miss.site, size, LOAD), quick_load) \
    HANDLER(quick_store_##name, size, quick_store, within_word(miss.address, miss.site, size, STORE), quick_store)

HANDLERS(byte, 1)
HANDLERS(quarter, 2)
HANDLERS(half, HALF_BYTES)
HANDLERS(word, WORD_BYTES)
HANDLER(quick_load_vector, WORD_BYTES, quick_load, whole_words(miss.address, miss.site, 0), quick_load)
HANDLER(quick_store_vector, WORD_BYTES, quick_store, whole_words(miss.address, miss.site, ACCESS_WRITE), quick_store)
