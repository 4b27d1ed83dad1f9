/* readers.h: the reads of shared cells. Each lane has its own page of slots for each page that it
 * reads, so readers never write to a common cache line and none is forgotten.
 *
 *   slot  | split 1 | shape or split 23 | step 24 | seen 8 | covered 8 |
 *
 * `covered` bytes need no new record at that step. For `seen` bytes, the hand-over from the cell's
 * writes has been logged. A writer clears both. Slots change by compare-and-swap; a split belongs
 * to whoever holds the cell's lock. */
#ifndef SHADOW_READERS_H
#define SHADOW_READERS_H

#include "shadow/handover.h"

enum { SLOT_SEEN_SHIFT = 8, SLOT_STEP_SHIFT = 16, SLOT_SHAPE_SHIFT = 40 };

void readers_start(void);

_Atomic uint64_t *readers_find_page(uint64_t address, uint64_t lane);

ALWAYS_INLINE _Atomic uint64_t *reader_slot(struct thread *self, uint64_t word) {
    uint64_t lane = self->moment >> LANE_STEP_BITS;
    uint64_t page = word / PAGE_BYTES;
    uint64_t key = page * LANE_COUNT + lane;
    __auto_type cached = &self->caches.reader_pages[page % COUNT_OF(self->caches.reader_pages)];
    if (UNLIKELY(cached->key != key)) {
        cached->slots = readers_find_page(word, lane);
        cached->key = key;
    }
    return &cached->slots[word % PAGE_BYTES / WORD_BYTES];
}

static inline uint64_t slot_step(uint64_t slot) {
    return slot >> SLOT_STEP_SHIFT & LANE_STEP_MASK;
}

static inline bool slot_covers(const struct thread *self, uint64_t slot, uint8_t bytes) {
    return slot_step(slot) == (self->moment & LANE_STEP_MASK) && (slot & bytes) == bytes;
}

/* Records a read without the cell's lock. Returns false if that takes the lock, or a writer
 * changed the slot, which held `seen`. */
bool reader_try_record(struct thread *self, _Atomic uint64_t *slot, uint64_t seen,
                       const struct access *access);

/* The rest need the cell's lock. */

void readers_add(uint64_t word, struct past read);
void readers_record(struct thread *self, uint64_t word, const struct access *access);
/* Hands the word over from its readers to a write. Returns whether reads of other bytes remain. */
bool readers_overwrite(struct thread *self, uint64_t word, const struct access *write);
void readers_forget(uint64_t word);

#endif
