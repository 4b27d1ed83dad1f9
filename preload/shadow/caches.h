/* caches.h: the shadow's per-thread state. */
#ifndef SHADOW_CACHES_H
#define SHADOW_CACHES_H

#include "runtime/modules.h"

enum { MEMO_BITS = 13, LOGGED_BITS = 9, READER_PAGE_BITS = 10, ACQUIRED_BITS = 5 };

/* A remembered answer of shape_after(). */
struct memo {
    uint64_t origin;    /* context and site */
    uint64_t situation; /* shape, bytes and relation */
    uint32_t history;   /* the new cell's, below its older moment */
    uint32_t uncovered : 24;
    uint32_t outcome : 7;
    uint32_t conflicts : 1;
    uint64_t logged; /* the moments for which its hand-overs were last logged */
};

/* Valid for one thread in one process. */
struct shadow_thread {
    uint64_t took_over_at; /* the moment of its latest hand-over that may be an edge */
    uint64_t salt;         /* keeps `memo.logged` from speaking for an earlier thread */
    uint32_t updates;      /* of cells, at this moment */
    uint32_t hand_overs;
    uint32_t spent; /* of the exact allowance, and not yet taken off it */
    struct range writable;
    struct cell *held; /* locked across the atomic instruction in progress */
    uint64_t held_address;
    uint64_t held_state, held_history;
    struct {
        uint64_t word, version;
    } acquired[1 << ACQUIRED_BITS];
    uint64_t logged[1 << LOGGED_BITS];
};

/* A page fault costs as much as twenty misses, so a cache starts as one page and grows with use. */
struct growth {
    uint32_t mask, misses;
};

static inline void growth_note_miss(struct growth *growth, uint32_t first_mask,
                                    uint32_t last_mask) {
    if (++growth->misses > growth->mask && growth->mask < last_mask)
        growth->mask = MAX(first_mask, 2 * growth->mask + 1);
}

struct shadow_caches {
    struct growth memo_growth;
    _Alignas(64) struct memo memo[1 << MEMO_BITS];
    struct {
        uint64_t key; /* page and lane */
        _Atomic uint64_t *slots;
    } reader_pages[1 << READER_PAGE_BITS];
};

#endif
