/* split.h: a word's accesses, byte by byte, for when they do not fit a shape. Split words come
 * from a pool that is never unmapped, so a stale index is safe to read. */
#ifndef SHADOW_SPLIT_H
#define SHADOW_SPLIT_H

#include "shadow/handover.h"

struct split {
    /* For a cell's split only. They come first, to share a cache line with a word's one access. */
    _Atomic uint64_t releases; /* counts them; no value recurs, in this split or another */
    uint8_t synchronising;     /* bytes that a locked instruction or a futex has used */
    uint8_t unannounced;       /* of those, the ones that no event has named yet */
    uint8_t turns;             /* counts changes of thread, up to TURNS_OF_DIVIDED */
    uint32_t next_free;

    struct past bytes[WORD_BYTES];
};

/* A word that has changed hands this often while split stays split. */
enum { TURNS_OF_DIVIDED = 4 };

extern struct split *splits;

void splits_start(void);
uint32_t split_new(void);
void split_free(uint32_t index);

void split_store(struct split *split, struct past past);
void split_hand_over(struct thread *self, uint64_t word, const struct access *access,
                     const struct split *split);

#endif
