/* unwind.h: the stack of a call to an interceptor. Where code runs natively, unwinding takes
 * microseconds, so each thread keeps where the return addresses of recent stacks lay, and reuses a
 * stack if they are all still there. */
#ifndef RUNTIME_UNWIND_H
#define RUNTIME_UNWIND_H

#include "runtime/thread.h"

enum { UNWIND_SET_BITS = 8, UNWIND_WAYS = 4 };

struct known_stack {
    uint32_t stack;
    uint32_t depth;
    struct return_slot {
        const uint64_t *place;
        uint64_t address;
    } slots[];
};

struct unwind_cache {
    uint32_t generation, victim;
    struct known_stack *sets[1 << UNWIND_SET_BITS][UNWIND_WAYS];
};

extern _Atomic uint32_t unwind_generation;

/* Sync level. Until this has run, a stack is its innermost frame alone. */
void unwinder_load(void);
void unwinder_forget(void);

static inline uint64_t unwind_set(const uint64_t *frame) {
    return hash_bits((uint64_t)frame ^ frame[1], UNWIND_SET_BITS);
}

/* Innermost first: each match shows that the next slot still belongs to a live frame. */
ALWAYS_INLINE bool stack_stands(const struct known_stack *known, const uint64_t *frame) {
    const struct return_slot *slot = known->slots, *end = slot + known->depth;
    if (slot->place != &frame[1])
        return false;
    while (*slot->place == slot->address)
        if (++slot == end)
            return true;
    return false;
}

/* Sync level: as stack_of_call(), or 0 if that would have to unwind. */
ALWAYS_INLINE uint32_t stack_if_known(const struct thread *self, const uint64_t *frame) {
    const struct unwind_cache *cache = self->unwind_cache;
    if (UNLIKELY(!cache || cache->generation != unwind_generation))
        return 0;
    struct known_stack *const *way = cache->sets[unwind_set(frame)];
    for (struct known_stack *const *end = way + UNWIND_WAYS; way < end && *way; way++)
        if (LIKELY(stack_stands(*way, frame)))
            return (*way)->stack;
    return 0;
}

/* The stack of the call to the interceptor whose frame address is given, at either level. */
uint32_t stack_of_call(struct thread *self, const uint64_t *frame);

#endif
