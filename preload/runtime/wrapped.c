/* wrapped.c: performs an operation and logs it while holding its object, so that the order of
 * events on an object is the order in which they took effect. Unwrapped code holds nothing, so the
 * operation is also atomic in hardware wherever its size allows. */
#include "runtime/wrapped.h"

#include "runtime/log.h"
#include "runtime/process.h"
#include "runtime/stacks.h"
#include "schedule/weak.h"

typedef unsigned __int128 value;

enum { STRIPE_BITS = 8 };

struct site wrapped_site;

static struct stripe { _Alignas(64) _Atomic uint32_t holder; } stripes[1 << STRIPE_BITS];

/* A stripe is held in the name of a process, so that the child of a fork finds them all free. */
static struct stripe *hold(uint64_t object) {
    struct stripe *stripe = &stripes[hash_bits(object, STRIPE_BITS)];
    uint32_t name = process.number + 1;
    for (unsigned rounds = 0; atomic_exchange(&stripe->holder, name) == name;)
        back_off(&rounds);
    return stripe;
}

static void let_go(struct stripe *stripe) {
    atomic_store_explicit(&stripe->holder, 0, memory_order_release);
}

static bool is_lock_free(const struct wrapped *call) {
    return call->size <= sizeof(value) && !((call->size | call->object) & (call->size - 1));
}

static value load_pair(uint64_t object) {
    value loaded, spilled;
    __asm__ volatile("movups %%xmm15, %1\n\tmovaps %2, %%xmm15\n\tmovups %%xmm15, %0\n\t"
                     "movups %1, %%xmm15"
                     : "=m"(loaded), "=m"(spilled)
                     : "m"(*(const value *)object));
    return loaded;
}

static value load(uint64_t object, uint64_t size) {
    return size == 1   ? *(volatile uint8_t *)object
           : size == 2 ? *(volatile uint16_t *)object
           : size == 4 ? *(volatile uint32_t *)object
           : size == 8 ? *(volatile uint64_t *)object
                       : load_pair(object);
}

static bool replace(uint64_t object, uint64_t size, value old, value new) {
#define REPLACE(type) __sync_bool_compare_and_swap((type *)object, (type)old, (type) new)
    return size == 1   ? REPLACE(uint8_t)
           : size == 2 ? REPLACE(uint16_t)
           : size == 4 ? REPLACE(uint32_t)
           : size == 8 ? REPLACE(uint64_t)
                       : cell_replace((struct cell *)object, (struct cell){old, old >> 64},
                                      (struct cell){new, new >> 64});
}

static value combine(uint8_t operation, value old, value operand) {
    switch (operation) {
    case UNRAVEL_OP_ADD:
        return old + operand;
    case UNRAVEL_OP_SUB:
        return old - operand;
    case UNRAVEL_OP_AND:
        return old & operand;
    case UNRAVEL_OP_OR:
        return old | operand;
    case UNRAVEL_OP_XOR:
        return old ^ operand;
    case UNRAVEL_OP_NAND:
        return ~(old & operand);
    default:
        return operand;
    }
}

static value value_of(const void *bytes, uint64_t size) {
    value result = 0;
    memcpy(&result, bytes, size);
    return result;
}

static bool apply_to_value(const struct wrapped *call) {
    bool compares = call->operation == UNRAVEL_OP_COMPARE_EXCHANGE, lock_free = is_lock_free(call);
    void *object = (void *)call->object;
    uint64_t size = call->size;
    value old, new;
    bool stores;
    do {
        old = new = lock_free ? load(call->object, size) : value_of(object, size);
        stores =
            compares ? old == value_of(call->result, size) : call->operation != UNRAVEL_OP_LOAD;
        if (stores)
            new = combine(call->operation, old, value_of(call->operand, size));
    } while (stores && lock_free && !replace(call->object, size, old, new));
    if (stores && !lock_free)
        memcpy(object, &new, size);
    if (call->operation != UNRAVEL_OP_STORE && !(compares && stores))
        memcpy(call->result, call->fetches_new ? &new : &old, size);
    return stores;
}

/* An exchange may have one buffer for both its operand and its result. */
static bool apply_to_block(const struct wrapped *call) {
    uint8_t *object = (uint8_t *)call->object, *result = call->result;
    const uint8_t *operand = call->operand;
    bool compares = call->operation == UNRAVEL_OP_COMPARE_EXCHANGE;
    bool stores =
        compares ? memcmp(object, result, call->size) == 0 : call->operation != UNRAVEL_OP_LOAD;
    bool fetches = !stores || call->operation == UNRAVEL_OP_EXCHANGE;
    for (uint64_t i = 0; i < call->size; i++) {
        uint8_t old = object[i];
        if (stores)
            object[i] = operand[i];
        if (fetches)
            result[i] = old;
    }
    return stores;
}

static enum wrapped_outcome apply(const struct wrapped *call) {
    if (call->operation == UNRAVEL_OP_FENCE) {
        atomic_thread_fence(memory_order_seq_cst);
        return WRAPPED_READ;
    }
    bool stored = call->size <= sizeof(value) ? apply_to_value(call) : apply_to_block(call);
    return stored ? WRAPPED_STORED : WRAPPED_READ;
}

static __attribute__((noinline)) enum wrapped_outcome apply_guarded(struct thread *self,
                                                                    const struct wrapped *call) {
    volatile enum wrapped_outcome outcome = WRAPPED_FAULTED;
    UNLESS_FAULTING(self) outcome = apply(call);
    return outcome;
}

static struct record record_of(const struct wrapped *call, bool stored) {
    uint8_t flags = call->order;
    if (call->operation == UNRAVEL_OP_STORE)
        flags = (flags & ~ATOMIC_ACQUIRES) | ATOMIC_STORES;
    else if (stored)
        flags |= ATOMIC_LOADS | ATOMIC_STORES;
    else if (call->operation == UNRAVEL_OP_COMPARE_EXCHANGE)
        flags = (call->failure_order & ~ATOMIC_RELEASES) | ATOMIC_LOADS;
    else if (call->operation == UNRAVEL_OP_LOAD)
        flags = (flags & ~ATOMIC_RELEASES) | ATOMIC_LOADS;
    return (struct record){.kind = EV_WRAPPED,
                           .flags = flags,
                           .size = (uint16_t)MIN(call->size, UINT16_MAX),
                           .object = call->object};
}

static enum wrapped_outcome perform_translated(struct thread *self, const struct wrapped *call) {
    struct site *site = call->size ? &wrapped_site : NULL;
    bool is_weak = weak_model_is(self, MEMORY_C11);
    struct location *location = is_weak ? views_begin(self, call) : NULL;
    if (site)
        shadow_atomic_begin(self, call->object, site);
    enum wrapped_outcome outcome = apply_guarded(self, call);
    if (outcome == WRAPPED_FAULTED) {
        shadow_atomic_cancel(self);
        return outcome;
    }
    struct record record = record_of(call, outcome == WRAPPED_STORED);
    record.stack = stack_context(self);
    if (is_weak)
        views_apply(self, location, call, &record);
    if (site)
        shadow_wrapped_end(self, record, site);
    else if (!self->ignoring_sync)
        log_record(self, &record, NULL);
    views_end(location, call->object);
    return outcome;
}

static enum wrapped_outcome perform_natively(struct thread *self, const struct wrapped *call) {
    enum wrapped_outcome outcome = apply(call);
    if (self && !self->ignoring_sync) {
        struct record record = record_of(call, outcome == WRAPPED_STORED);
        log_record(self, &record, NULL);
    }
    return outcome;
}

enum wrapped_outcome wrapped_perform(struct thread *self, const struct wrapped *call) {
    if (self && (self->borrows_memory || self->in_wrapped)) /* the latter: a signal handler */
        self = NULL;
    bool translated = self && process.level == LEVEL_FULL;
    if (self)
        self->in_wrapped = true;
    bool holds = call->size && (!is_lock_free(call) || (self && !translated));
    struct stripe *stripe = holds ? hold(call->object) : NULL;
    enum wrapped_outcome outcome =
        translated ? perform_translated(self, call) : perform_natively(self, call);
    if (stripe)
        let_go(stripe);
    if (self)
        self->in_wrapped = false;
    return outcome;
}
