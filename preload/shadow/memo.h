/* memo.h: each thread's cache of answers, by a 64-bit hash of the question. */
#ifndef SHADOW_MEMO_H
#define SHADOW_MEMO_H

#include "runtime/thread.h"

ALWAYS_INLINE uint64_t memo_index(const struct thread *self, uint64_t question) {
    uint64_t hash = 0;
    __asm__("crc32q %1, %0" : "+r"(hash) : "r"(question));
    return hash & self->caches.memo_growth.mask;
}

/* A question has two places in the memo. This is the first. */
ALWAYS_INLINE struct memo *memo_pair(struct thread *self, uint64_t question) {
    return &self->caches.memo[memo_index(self, question) & ~(uint64_t)1];
}

/* The place that has the answer, if either has. Which it is cannot be predicted, so no branch. */
ALWAYS_INLINE const struct memo *memo_for(struct thread *self, uint64_t question) {
    const struct memo *first = memo_pair(self, question);
    return first + (first->question != question);
}

static inline void memo_note_miss(struct thread *self) {
    growth_note_miss(&self->caches.memo_growth, PAGE_BYTES / sizeof(struct memo) - 1,
                     (1 << MEMO_BITS) - 1);
}

static inline void memo_add(struct thread *self, uint64_t question, struct answer answer) {
    memo_note_miss(self);
    struct memo *pair = memo_pair(self, question);
    pair[1] = pair[0];
    pair[0] = (struct memo){question, answer};
}

#endif
