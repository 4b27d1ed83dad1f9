/* atomics.c: the entry that unravel/atomic.h calls, and libatomic's. The latter are replaced rather
 * than wrapped, so every caller in the process meets the same locks. */
#include "intercept/intercept.h"
#include "schedule/weak.h"

/* Added to an operation that did not come through the header. */
enum { BARE = 1 << 8 };

/* Consume is as strong as acquire, as in every compiler. */
static uint8_t order_flags(unsigned order) {
    static const uint8_t flags[] = {[__ATOMIC_CONSUME] = ATOMIC_ACQUIRES,
                                    [__ATOMIC_ACQUIRE] = ATOMIC_ACQUIRES,
                                    [__ATOMIC_RELEASE] = ATOMIC_RELEASES,
                                    [__ATOMIC_ACQ_REL] = ATOMIC_ACQUIRES | ATOMIC_RELEASES};
    return order < COUNT_OF(flags) ? flags[order] : ATOMIC_ORDER;
}

ALWAYS_INLINE void take_step(struct thread *self, struct wrapped *call) {
    static char fences;
    struct step step = {.kind = call->operation == UNRAVEL_OP_LOAD    ? STEP_READ
                                : call->operation == UNRAVEL_OP_STORE ? STEP_WRITE
                                                                      : STEP_ATOMIC,
                        .flags = ACCESS_WORD | ACCESS_ATOMIC |
                                 (call->operation == UNRAVEL_OP_LOAD ? 0 : ACCESS_WRITE),
                        .size = (uint32_t)call->size ?: sizeof fences,
                        .object = call->size ? call->object : (uint64_t)&fences,
                        .detail = weak_prepare(self, call)};
    SYS_PADDED(SYSCALL_STEP, &step, 0, 0, 0, 0, 0, 0);
}

/* A bad address is to fault here, in the program's own time and with nothing held. */
ALWAYS_INLINE void touch(const struct wrapped *call, bool writes) {
    if (!call->size)
        return;
    uint64_t ends[] = {call->object, call->object + call->size - 1};
    for (unsigned i = 0; i < COUNT_OF(ends); i++) {
        if (writes)
            __asm__ volatile("lock orb $0, %0" : "+m"(*(uint8_t *)ends[i]));
        else
            (void)*(volatile uint8_t *)ends[i];
    }
}

EXPORTED int unravel_atomic(int operation, int orders, size_t size, const volatile void *object,
                            const volatile void *operand, volatile void *result)
    __attribute__((alias("wrap_atomic_operation")));

static int wrap_atomic_operation(int operation, int orders, size_t size,
                                 const volatile void *object, const volatile void *operand,
                                 volatile void *result) {
    uint8_t bare = operation & BARE ? ATOMIC_BARE : 0;
    struct wrapped call = {.operation = operation & (UNRAVEL_OP_THEN_FETCH - 1),
                           .fetches_new = operation & UNRAVEL_OP_THEN_FETCH,
                           .order = order_flags(orders & UINT8_MAX) | bare,
                           .failure_order = order_flags(orders >> 8 & UINT8_MAX) | bare,
                           .object = (uint64_t)object,
                           .size = size,
                           .operand = (const void *)operand,
                           .result = (void *)result};
    struct thread *self = monitored_thread();
    if (UNLIKELY(!wrapped_site.pc) && process.level == LEVEL_FULL)
        site_init(&wrapped_site, (uint64_t)wrap_atomic_operation, 0, 0);
    if (UNLIKELY(process.serial) && self)
        take_step(self, &call);
    touch(&call, false);
    enum wrapped_outcome outcome = wrapped_perform(self, &call);
    if (UNLIKELY(outcome == WRAPPED_FAULTED)) {
        touch(&call, call.operation != UNRAVEL_OP_LOAD);
        outcome = wrapped_perform(self, &call);
    }
    if (UNLIKELY(outcome == WRAPPED_FAULTED)) /* the operand or the result is at fault */
        raise(SIGSEGV);
    return outcome == WRAPPED_STORED;
}

/* The compiler keeps libatomic's names for its builtins, so only the assembler hears them. */
#define LIBATOMIC(type, name, ...)                                                 \
    EXPORTED type intercept_atomic_##name(__VA_ARGS__) __asm__("__atomic_" #name); \
    type intercept_atomic_##name(__VA_ARGS__)

#define BOTH(success, failure) (((success)&UINT8_MAX) | (failure) << 8)

LIBATOMIC(void, load, size_t size, void *object, void *result, int order) {
    wrap_atomic_operation(BARE | UNRAVEL_OP_LOAD, order, size, object, NULL, result);
}

LIBATOMIC(void, store, size_t size, void *object, void *operand, int order) {
    wrap_atomic_operation(BARE | UNRAVEL_OP_STORE, order, size, object, operand, NULL);
}

LIBATOMIC(void, exchange, size_t size, void *object, void *operand, void *result, int order) {
    wrap_atomic_operation(BARE | UNRAVEL_OP_EXCHANGE, order, size, object, operand, result);
}

LIBATOMIC(bool, compare_exchange, size_t size, void *object, void *expected, void *desired,
          int success, int failure) {
    return wrap_atomic_operation(BARE | UNRAVEL_OP_COMPARE_EXCHANGE, BOTH(success, failure), size,
                                 object, desired, expected);
}

#define FETCHING(type, name, operation)                                                   \
    LIBATOMIC(type, name, void *object, type operand, int order) {                        \
        type result = 0;                                                                  \
        wrap_atomic_operation(BARE | (operation), order, sizeof result, object, &operand, \
                              &result);                                                   \
        return result;                                                                    \
    }

#define ARITHMETIC(type, bytes, name, operation)      \
    FETCHING(type, fetch_##name##_##bytes, operation) \
    FETCHING(type, name##_fetch_##bytes, (operation) | UNRAVEL_OP_THEN_FETCH)

#define SIZED(type, bytes)                                                                       \
    LIBATOMIC(type, load_##bytes, void *object, int order) {                                     \
        type result = 0;                                                                         \
        wrap_atomic_operation(BARE | UNRAVEL_OP_LOAD, order, bytes, object, NULL, &result);      \
        return result;                                                                           \
    }                                                                                            \
    LIBATOMIC(bool, compare_exchange_##bytes, void *object, void *expected, type desired,        \
              int success, int failure) {                                                        \
        return wrap_atomic_operation(BARE | UNRAVEL_OP_COMPARE_EXCHANGE, BOTH(success, failure), \
                                     bytes, object, &desired, expected);                         \
    }                                                                                            \
    FETCHING(type, store_##bytes, UNRAVEL_OP_STORE)                                              \
    FETCHING(type, exchange_##bytes, UNRAVEL_OP_EXCHANGE)                                        \
    ARITHMETIC(type, bytes, add, UNRAVEL_OP_ADD)                                                 \
    ARITHMETIC(type, bytes, sub, UNRAVEL_OP_SUB)                                                 \
    ARITHMETIC(type, bytes, and, UNRAVEL_OP_AND)                                                 \
    ARITHMETIC(type, bytes, or, UNRAVEL_OP_OR)                                                   \
    ARITHMETIC(type, bytes, xor, UNRAVEL_OP_XOR)                                                 \
    ARITHMETIC(type, bytes, nand, UNRAVEL_OP_NAND)

SIZED(uint8_t, 1)
SIZED(uint16_t, 2)
SIZED(uint32_t, 4)
SIZED(uint64_t, 8)
SIZED(__uint128_t, 16)
