/* quick.c: where the inline check goes first on a miss. There is an entry for each common kind of
 * access. None calls anything, so each saves only the registers that it uses. */
#include "shadow/own.h"

/* The context is 0 if the access needs the general path. */
ALWAYS_INLINE struct access begin(struct thread *self, struct site *site, uint8_t bytes,
                                  uint8_t flags) {
    bool usual =
        !(site->exact_runs | site->publishes | self->ignoring_reads | self->ignoring_writes) &&
        self->cpu.filter == self->moment << FILTER_SHIFT;
    return (struct access){site, LIKELY(usual) ? stack_context_quickly(self) : 0, bytes, flags};
}

ALWAYS_INLINE bool whole_words(uint64_t address, struct site *site, uint8_t flags, bool several) {
    struct thread *self = thread_at_full_level();
    struct access access = begin(self, site, ALL_BYTES, flags);
    uint64_t end = address + (several ? site->size : WORD_BYTES);
    if (!access.context)
        return false;
    do
        if (!touch_quickly(self, address, access))
            return false;
    while (several && (address += WORD_BYTES) < end);
    return true;
}

ALWAYS_INLINE bool half_word(uint64_t address, struct site *site, uint8_t flags) {
    struct thread *self = thread_at_full_level();
    struct access low = begin(self, site, 0x0f, flags);
    struct access high = {site, low.context, 0xf0, flags};
    return low.context &&
           (address % WORD_BYTES ? touch_quickly(self, address - WORD_BYTES / 2, high)
                                 : touch_quickly(self, address, low));
}

ALWAYS_INLINE bool any_bytes(uint64_t address, struct site *site, uint8_t flags) {
    struct thread *self = thread_at_full_level();
    uint64_t size = site->size;
    struct access access =
        begin(self, site, 0, address & (size - 1) ? flags & ~ACCESS_WORD : flags);
    if (!access.context)
        return false;
    for (uint64_t at = address; at < address + size; at = round_down(at, WORD_BYTES) + WORD_BYTES) {
        access.bytes = first_bytes(at, address + size - at);
        if (!touch_quickly(self, round_down(at, WORD_BYTES), access))
            return false;
    }
    if (!(flags & ACCESS_WRITE) && address % WORD_BYTES)
        look_ahead(self, address, size);
    return true;
}

#define QUICK_ENTRY(name, body)                                                                 \
    __attribute__((no_caller_saved_registers)) bool name(uint64_t address, struct site *site) { \
        return body;                                                                            \
    }

/* A store's flags keep ACCESS_UPDATE, which no decision here depends on. */
#define STORE_FLAGS (ACCESS_WRITE | ACCESS_WORD | (site->flags & ACCESS_UPDATE))

QUICK_ENTRY(quick_load, any_bytes(address, site, site->flags &ACCESS_WORD))
QUICK_ENTRY(quick_store, any_bytes(address, site, site->flags | ACCESS_WRITE))
QUICK_ENTRY(quick_load_word, whole_words(address, site, ACCESS_WORD, false))
QUICK_ENTRY(quick_store_word, whole_words(address, site, STORE_FLAGS, false))
QUICK_ENTRY(quick_load_half, half_word(address, site, ACCESS_WORD))
QUICK_ENTRY(quick_store_half, half_word(address, site, STORE_FLAGS))
QUICK_ENTRY(quick_load_vector, whole_words(address, site, 0, true))
QUICK_ENTRY(quick_store_vector, whole_words(address, site, ACCESS_WRITE, true))
