#include "shadow/readers.h"

#include <sys/mman.h>

#include "runtime/arena.h"
#include "shadow/split.h"

#define SLOT_SPLIT ((uint64_t)1 << 63)

struct reader_page {
    struct reader_page *next;
    uint64_t lane;
    _Atomic uint64_t *slots;
};

struct lock readers_lock;
static struct reader_page *_Atomic *pages; /* a list for each page of the program's memory */

void readers_start(void) {
    size_t bytes = (SHADOW_ADDRESS_MASK / PAGE_BYTES + 1) * sizeof *pages;
    pages = reserve_memory(bytes);
    SYS(madvise, pages, bytes, MADV_WIPEONFORK);
    SYS(madvise, pages, bytes, MADV_DONTDUMP);
}

static struct reader_page *_Atomic *list_of(uint64_t address) {
    return &pages[(address & SHADOW_ADDRESS_MASK) / PAGE_BYTES];
}

static struct reader_page *find(uint64_t address, uint64_t lane) {
    struct reader_page *page = *list_of(address);
    while (page && page->lane != lane)
        page = page->next;
    return page;
}

_Atomic uint64_t *readers_find_page(uint64_t address, uint64_t lane) {
    struct reader_page *page = find(address, lane);
    if (page)
        return page->slots;
    lock_take(&readers_lock);
    page = find(address, lane);
    if (!page) {
        page = arena_allocate(sizeof *page);
        *page = (struct reader_page){*list_of(address), lane, arena_allocate(PAGE_BYTES)};
        *list_of(address) = page;
    }
    lock_drop(&readers_lock);
    return page->slots;
}

static size_t slot_index(uint64_t word) {
    return word % PAGE_BYTES / WORD_BYTES;
}

static uint32_t slot_shape(uint64_t slot) {
    return slot >> SLOT_SHAPE_SHIFT & SHAPE_MASK;
}

/* The slot's filter bits after a read of `bytes` at `moment`. */
static uint64_t filter_after(uint64_t slot, uint64_t moment, uint8_t bytes) {
    uint64_t step = moment & LANE_STEP_MASK;
    uint64_t kept = slot_step(slot) == step ? 0xffff : ALL_BYTES << SLOT_SEEN_SHIFT;
    return step << SLOT_STEP_SHIFT | (slot & kept) | (uint64_t)bytes << SLOT_SEEN_SHIFT | bytes;
}

bool reader_try_record(struct thread *self, _Atomic uint64_t *slot, uint64_t seen,
                       const struct access *access) {
    uint64_t moment = (self->moment & ~LANE_STEP_MASK) | slot_step(seen);
    if (seen & SLOT_SPLIT || (seen && moment < self->first_moment))
        return false;
    unsigned relation = ONE_MOMENT_ONLY | (moment == self->moment ? CURRENT_IS_NOW : 0);
    const struct memo *memo = shape_after(self, slot_shape(seen), relation, *access);
    return memo->outcome != MUST_SPLIT &&
           atomic_compare_exchange_strong(slot, &seen,
                                          (uint64_t)memo->shape << SLOT_SHAPE_SHIFT |
                                              filter_after(seen, self->moment, access->bytes));
}

/* Lists the reads in a slot. */
static unsigned slot_reads(uint64_t slot, uint64_t lane, struct past reads[WORD_BYTES]) {
    unsigned count = 0;
    if (slot & SLOT_SPLIT) {
        for (unsigned byte = 0; byte < WORD_BYTES; byte++)
            if (splits[slot_shape(slot)].bytes[byte].bytes)
                reads[count++] = splits[slot_shape(slot)].bytes[byte];
        return count;
    }
    const struct shape *shape = &shapes[slot_shape(slot)];
    struct cell moments = {.state = (lane << LANE_STEP_BITS | slot_step(slot)) << FILTER_SHIFT};
    for (; count < shape->count; count++)
        reads[count] = past_of_entry(moments, &shape->entries[count]);
    return count;
}

static void free_slot(uint64_t slot) {
    if (slot & SLOT_SPLIT)
        split_free(slot_shape(slot));
}

/* Returns the shape or split bits of the slot with one more read. */
static uint64_t slot_with(uint64_t slot, struct past read) {
    struct past reads[WORD_BYTES];
    unsigned count = slot_reads(slot, read.moment >> LANE_STEP_BITS, reads);
    struct shape_entry entries[WORD_BYTES + 1] = {{read.stack, read.bytes, read.flags, false}};
    unsigned kept = 1;
    bool fits = true;
    for (unsigned i = 0; i < count; i++) {
        uint8_t rest = reads[i].bytes & ~read.bytes;
        if (rest)
            entries[kept++] = (struct shape_entry){reads[i].stack, rest, reads[i].flags, false};
        fits &= !rest || reads[i].moment == read.moment;
    }
    uint32_t shape;
    if (fits && kept <= SHAPE_ENTRIES && shape_intern(entries, kept, &shape)) {
        free_slot(slot);
        return (uint64_t)shape << SLOT_SHAPE_SHIFT;
    }
    uint32_t split = slot & SLOT_SPLIT ? slot_shape(slot) : split_new();
    for (unsigned i = 0; i < count && !(slot & SLOT_SPLIT); i++)
        split_store(&splits[split], reads[i]);
    split_store(&splits[split], read);
    return SLOT_SPLIT | (uint64_t)split << SLOT_SHAPE_SHIFT;
}

void readers_add(uint64_t word, struct past read) {
    _Atomic uint64_t *slot =
        &readers_find_page(word, read.moment >> LANE_STEP_BITS)[slot_index(word)];
    *slot = slot_with(*slot, read) | filter_after(0, read.moment, 0);
}

void readers_record(struct thread *self, uint64_t word, const struct access *access) {
    _Atomic uint64_t *slot = reader_slot(self, word);
    uint64_t seen = *slot;
    if (reader_try_record(self, slot, seen, access))
        return;
    struct past read = {self->moment, stack_of_access(self, *access), access->bytes, access->flags};
    bool inherited = slot_step(seen) < (self->first_moment & LANE_STEP_MASK);
    uint64_t filter = filter_after(inherited ? 0 : seen, self->moment, access->bytes);
    if (seen & SLOT_SPLIT) {
        split_store(&splits[slot_shape(seen)], read);
        *slot = seen >> SLOT_SHAPE_SHIFT << SLOT_SHAPE_SHIFT | filter;
    } else {
        *slot = slot_with(seen, read) | filter;
    }
}

bool readers_overwrite(struct thread *self, uint64_t word, const struct access *write) {
    uint64_t filter_bits = (uint64_t)write->bytes << SLOT_SEEN_SHIFT | write->bytes;
    bool remain = false;
    for (const struct reader_page *page = *list_of(word); page; page = page->next) {
        _Atomic uint64_t *slot = &page->slots[slot_index(word)];
        uint64_t seen = *slot;
        while (seen) {
            struct past reads[WORD_BYTES];
            unsigned count = slot_reads(seen, page->lane, reads);
            uint8_t bytes = 0;
            for (unsigned i = 0; i < count; i++) {
                hand_over(self, word, write, reads[i]);
                bytes |= reads[i].bytes;
            }
            /* Reads that the write covers only in part stay whole: they did happen. */
            uint64_t rest = bytes & ~write->bytes ? seen & ~filter_bits : 0;
            if (rest != seen && !atomic_compare_exchange_strong(slot, &seen, rest))
                continue;
            if (!rest)
                free_slot(seen);
            remain |= rest != 0;
            break;
        }
    }
    return remain;
}

void readers_forget(uint64_t word) {
    for (const struct reader_page *page = *list_of(word); page; page = page->next)
        if (page->slots[slot_index(word)])
            free_slot(atomic_exchange(&page->slots[slot_index(word)], 0));
}
