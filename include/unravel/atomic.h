/* atomic.h: shows unravel the memory order of each atomic operation, which an x86 binary does not
 * keep. Compile with `-include unravel/atomic.h`. It redefines the compiler's builtins, on which
 * <stdatomic.h> and <atomic> rest. Nothing needs linking, and a program that runs without unravel
 * pays one predictable branch for each operation. */
#if !defined(UNRAVEL_ATOMIC_H) && !defined(__ASSEMBLER__)
#define UNRAVEL_ATOMIC_H

/* Programs carry these numbers: never change one. */
enum unravel_operation {
    UNRAVEL_OP_FENCE = 0,
    UNRAVEL_OP_LOAD = 1,
    UNRAVEL_OP_STORE = 2,
    UNRAVEL_OP_EXCHANGE = 3,
    UNRAVEL_OP_COMPARE_EXCHANGE = 4, /* `result` holds the expected value */
    UNRAVEL_OP_ADD = 5,
    UNRAVEL_OP_SUB = 6,
    UNRAVEL_OP_AND = 7,
    UNRAVEL_OP_OR = 8,
    UNRAVEL_OP_XOR = 9,
    UNRAVEL_OP_NAND = 10,
    UNRAVEL_OP_THEN_FETCH = 16 /* added to those above: the result is the new value */
};

/* Performs the operation, and returns whether it stored. The low byte of `orders` is the order, and
 * the next is that of a compare-exchange that fails. */
typedef int unravel_atomic_function(int operation, int orders, __SIZE_TYPE__ size,
                                    const volatile void *object, const volatile void *operand,
                                    volatile void *result);

#if defined(__x86_64__) && defined(__linux__) && !defined(UNRAVEL_ATOMIC_NO_WRAPPERS)
#pragma GCC system_header

/* A weak reference through the GOT stays open until run time, also in a non-PIE executable. */
extern __inline__ __attribute__((__gnu_inline__, __always_inline__, __artificial__))
unravel_atomic_function *
unravel_atomic_monitor(void) {
    unravel_atomic_function *monitor;
    __asm__(".weak unravel_atomic\n\t{movq unravel_atomic@GOTPCREL(%%rip), %0"
            "|mov %0, QWORD PTR [rip + unravel_atomic@GOTPCREL]}"
            : "=r"(monitor));
    return monitor;
}

/* Arguments are spelled more than once, but evaluated once. `native` is the builtin itself. */
#define UNRAVEL_IS_MONITORED __builtin_expect(!!unravel_atomic_monitor(), 0)
#define UNRAVEL_ORDERS(success, failure) (((int)(success)&0xff) | ((int)(failure)&0xff) << 8)
#define UNRAVEL_CALL(operation, orders, size, object, operand, result)                        \
    unravel_atomic_monitor()(operation, (int)(orders), size, (const volatile void *)(object), \
                             (const volatile void *)(operand), (volatile void *)(result))

#ifdef __cplusplus
/* C++ allows a builtin outside a function, where it allows no statement expression. */
#define UNRAVEL_TEMPLATE \
    template <typename T> inline __attribute__((__always_inline__, __artificial__))

UNRAVEL_TEMPLATE T unravel_atomic_result(T value) {
    return value;
}

UNRAVEL_TEMPLATE T unravel_atomic_fetch(int operation, int order, __SIZE_TYPE__ size,
                                        const volatile void *object, T operand) {
    T result = operand;
    UNRAVEL_CALL(operation, order, size, object, &reinterpret_cast<char &>(operand),
                 &reinterpret_cast<char &>(result));
    return result;
}

UNRAVEL_TEMPLATE T unravel_atomic_load(int order, const volatile void *object) {
    union storage {
        T value;
        storage() {
        }
    } result;
    UNRAVEL_CALL(UNRAVEL_OP_LOAD, order, sizeof(T), object, 0, &result);
    return result.value;
}

UNRAVEL_TEMPLATE int unravel_atomic_compare(int orders, const volatile void *object,
                                            volatile void *expected, T desired) {
    return UNRAVEL_CALL(UNRAVEL_OP_COMPARE_EXCHANGE, orders, sizeof desired, object,
                        &reinterpret_cast<char &>(desired), expected);
}

UNRAVEL_TEMPLATE int unravel_atomic_stored(const volatile void *object, T expected, T desired) {
    return unravel_atomic_compare(UNRAVEL_ORDERS(__ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST), object,
                                  &expected, desired);
}

UNRAVEL_TEMPLATE T unravel_atomic_found(const volatile void *object, T expected, T desired) {
    unravel_atomic_compare(UNRAVEL_ORDERS(__ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST), object, &expected,
                           desired);
    return expected;
}

#define UNRAVEL_VOID(native, monitored) (UNRAVEL_IS_MONITORED ? (void)(monitored) : native)
#define UNRAVEL_VALUE_IF(condition, native, monitored) \
    ::unravel_atomic_result((condition) ? (__typeof__(native))(monitored) : native)
#define UNRAVEL_FETCHING(type, operation, order, object, operand) \
    ::unravel_atomic_fetch<type>(operation, (int)(order), sizeof *(object), object, operand)
#define UNRAVEL_LOADING(type, order, object) ::unravel_atomic_load<type>((int)(order), object)
#define UNRAVEL_COMPARING(type, object, expected, desired, success, failure) \
    ::unravel_atomic_compare<type>(UNRAVEL_ORDERS(success, failure), object, expected, desired)
#define UNRAVEL_SWAPPING(answer, type, object, expected, desired) \
    ::unravel_atomic_##answer<type>(object, (type)(expected), (type)(desired))

#else
#define UNRAVEL_VOID(native, monitored) \
    __extension__({                     \
        if (UNRAVEL_IS_MONITORED)       \
            (void)(monitored);          \
        else                            \
            native;                     \
    })

#define UNRAVEL_VALUE_IF(condition, native, monitored)              \
    __extension__({                                                 \
        __typeof__(native) unravel_value_ =                         \
            (condition) ? (__typeof__(native))(monitored) : native; \
        unravel_value_;                                             \
    })

#define UNRAVEL_FETCHING(type, operation, order, object, operand)                   \
    ({                                                                              \
        type unravel_operand_ = operand, unravel_result_ = unravel_operand_;        \
        UNRAVEL_CALL(operation, order, sizeof *(object), object, &unravel_operand_, \
                     &unravel_result_);                                             \
        unravel_result_;                                                            \
    })

#define UNRAVEL_LOADING(type, order, object)                                             \
    ({                                                                                   \
        type unravel_result_;                                                            \
        UNRAVEL_CALL(UNRAVEL_OP_LOAD, order, sizeof(type), object, 0, &unravel_result_); \
        unravel_result_;                                                                 \
    })

#define UNRAVEL_COMPARING(type, object, expected, desired, success, failure)                      \
    ({                                                                                            \
        type unravel_operand_ = desired;                                                          \
        UNRAVEL_CALL(UNRAVEL_OP_COMPARE_EXCHANGE, UNRAVEL_ORDERS(success, failure), sizeof(type), \
                     object, &unravel_operand_, expected);                                        \
    })

#define UNRAVEL_SWAPPING(answer, type, object, expected, desired)                               \
    ({                                                                                          \
        type unravel_found_ = (type)(expected);                                                 \
        int unravel_stored_ = UNRAVEL_COMPARING(type, object, &unravel_found_, (type)(desired), \
                                                __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);            \
        (void)unravel_stored_;                                                                  \
        unravel_##answer##_;                                                                    \
    })
#endif

#define UNRAVEL_VALUE(native, monitored) UNRAVEL_VALUE_IF(UNRAVEL_IS_MONITORED, native, monitored)

/* The GNU builtins, whose scalar forms convert their operands freely. */
#define UNRAVEL_TYPE(object) __typeof__((__atomic_load_n)(object, 0))
#define UNRAVEL_SCALAR(operation, order, object, value) \
    UNRAVEL_FETCHING(UNRAVEL_TYPE(object), operation, order, object, (UNRAVEL_TYPE(object))(value))

/* Arithmetic on floating point, which clang allows, stays unwrapped. */
#define UNRAVEL_ADDS_EXACTLY(type) (__builtin_classify_type((type)0) != 8 && UNRAVEL_IS_MONITORED)
#define UNRAVEL_UPDATE(native, operation, order, object, value)          \
    UNRAVEL_VALUE_IF(UNRAVEL_ADDS_EXACTLY(UNRAVEL_TYPE(object)), native, \
                     UNRAVEL_SCALAR(operation, order, object, value))
#define UNRAVEL_FETCH(builtin, operation, object, value, order) \
    UNRAVEL_UPDATE((builtin)(object, value, order), UNRAVEL_OP_##operation, order, object, value)

#define __atomic_thread_fence(order) \
    UNRAVEL_VOID((__atomic_thread_fence)(order), UNRAVEL_CALL(UNRAVEL_OP_FENCE, order, 0, 0, 0, 0))
#define __atomic_load(object, result, order)             \
    UNRAVEL_VOID((__atomic_load)(object, result, order), \
                 UNRAVEL_CALL(UNRAVEL_OP_LOAD, order, sizeof *(object), object, 0, result))
#define __atomic_store(object, value, order)             \
    UNRAVEL_VOID((__atomic_store)(object, value, order), \
                 UNRAVEL_CALL(UNRAVEL_OP_STORE, order, sizeof *(object), object, value, 0))
#define __atomic_exchange(object, value, result, order)    \
    UNRAVEL_VOID(                                          \
        (__atomic_exchange)(object, value, result, order), \
        UNRAVEL_CALL(UNRAVEL_OP_EXCHANGE, order, sizeof *(object), object, value, result))
#define __atomic_compare_exchange(object, expected, desired, weak, success, failure)              \
    UNRAVEL_VALUE((__atomic_compare_exchange)(object, expected, desired, weak, success, failure), \
                  UNRAVEL_CALL(UNRAVEL_OP_COMPARE_EXCHANGE, UNRAVEL_ORDERS(success, failure),     \
                               sizeof *(object), object, desired, expected))

#define __atomic_load_n(object, order)              \
    UNRAVEL_VALUE((__atomic_load_n)(object, order), \
                  UNRAVEL_LOADING(UNRAVEL_TYPE(object), order, object))
#define __atomic_store_n(object, value, order)             \
    UNRAVEL_VOID((__atomic_store_n)(object, value, order), \
                 UNRAVEL_SCALAR(UNRAVEL_OP_STORE, order, object, value))
#define __atomic_exchange_n(object, value, order)              \
    UNRAVEL_VALUE((__atomic_exchange_n)(object, value, order), \
                  UNRAVEL_SCALAR(UNRAVEL_OP_EXCHANGE, order, object, value))
#define __atomic_compare_exchange_n(object, expected, desired, weak, success, failure)             \
    UNRAVEL_VALUE(                                                                                 \
        (__atomic_compare_exchange_n)(object, expected, desired, weak, success, failure),          \
        UNRAVEL_COMPARING(UNRAVEL_TYPE(object), object, expected, (UNRAVEL_TYPE(object))(desired), \
                          success, failure))
#define __atomic_test_and_set(object, order)    \
    UNRAVEL_VALUE(                              \
        (__atomic_test_and_set)(object, order), \
        UNRAVEL_FETCHING(char, UNRAVEL_OP_EXCHANGE, order, (volatile char *)(object), 1))
#define __atomic_clear(object, order)             \
    UNRAVEL_VOID((__atomic_clear)(object, order), \
                 UNRAVEL_FETCHING(char, UNRAVEL_OP_STORE, order, (volatile char *)(object), 0))

#define __atomic_fetch_add(...) UNRAVEL_FETCH(__atomic_fetch_add, ADD, __VA_ARGS__)
#define __atomic_fetch_sub(...) UNRAVEL_FETCH(__atomic_fetch_sub, SUB, __VA_ARGS__)
#define __atomic_fetch_and(...) UNRAVEL_FETCH(__atomic_fetch_and, AND, __VA_ARGS__)
#define __atomic_fetch_or(...) UNRAVEL_FETCH(__atomic_fetch_or, OR, __VA_ARGS__)
#define __atomic_fetch_xor(...) UNRAVEL_FETCH(__atomic_fetch_xor, XOR, __VA_ARGS__)
#define __atomic_fetch_nand(...) UNRAVEL_FETCH(__atomic_fetch_nand, NAND, __VA_ARGS__)
#define __atomic_add_fetch(...) \
    UNRAVEL_FETCH(__atomic_add_fetch, ADD + UNRAVEL_OP_THEN_FETCH, __VA_ARGS__)
#define __atomic_sub_fetch(...) \
    UNRAVEL_FETCH(__atomic_sub_fetch, SUB + UNRAVEL_OP_THEN_FETCH, __VA_ARGS__)
#define __atomic_and_fetch(...) \
    UNRAVEL_FETCH(__atomic_and_fetch, AND + UNRAVEL_OP_THEN_FETCH, __VA_ARGS__)
#define __atomic_or_fetch(...) \
    UNRAVEL_FETCH(__atomic_or_fetch, OR + UNRAVEL_OP_THEN_FETCH, __VA_ARGS__)
#define __atomic_xor_fetch(...) \
    UNRAVEL_FETCH(__atomic_xor_fetch, XOR + UNRAVEL_OP_THEN_FETCH, __VA_ARGS__)
#define __atomic_nand_fetch(...) \
    UNRAVEL_FETCH(__atomic_nand_fetch, NAND + UNRAVEL_OP_THEN_FETCH, __VA_ARGS__)

/* The older builtins, which may end with a list of variables that means nothing. */
#define UNRAVEL_SYNC(builtin, operation, object, value, ...)                                   \
    UNRAVEL_UPDATE((builtin)(object, value), UNRAVEL_OP_##operation, __ATOMIC_SEQ_CST, object, \
                   value)
#define UNRAVEL_SWAP(builtin, answer, object, expected, desired, ...) \
    UNRAVEL_VALUE((builtin)(object, expected, desired),               \
                  UNRAVEL_SWAPPING(answer, UNRAVEL_TYPE(object), object, expected, desired))
#define UNRAVEL_SET(object, value, ...)                      \
    UNRAVEL_VALUE((__sync_lock_test_and_set)(object, value), \
                  UNRAVEL_SCALAR(UNRAVEL_OP_EXCHANGE, __ATOMIC_ACQUIRE, object, value))
#define UNRAVEL_RELEASE(object, ...)            \
    UNRAVEL_VOID((__sync_lock_release)(object), \
                 UNRAVEL_SCALAR(UNRAVEL_OP_STORE, __ATOMIC_RELEASE, object, 0))

#define __sync_synchronize() __atomic_thread_fence(__ATOMIC_SEQ_CST)
#define __sync_lock_test_and_set(...) UNRAVEL_SET(__VA_ARGS__, 0)
#define __sync_lock_release(...) UNRAVEL_RELEASE(__VA_ARGS__, 0)
#define __sync_bool_compare_and_swap(...) \
    UNRAVEL_SWAP(__sync_bool_compare_and_swap, stored, __VA_ARGS__, 0)
#define __sync_val_compare_and_swap(...) \
    UNRAVEL_SWAP(__sync_val_compare_and_swap, found, __VA_ARGS__, 0)
#define __sync_fetch_and_add(...) UNRAVEL_SYNC(__sync_fetch_and_add, ADD, __VA_ARGS__, 0)
#define __sync_fetch_and_sub(...) UNRAVEL_SYNC(__sync_fetch_and_sub, SUB, __VA_ARGS__, 0)
#define __sync_fetch_and_and(...) UNRAVEL_SYNC(__sync_fetch_and_and, AND, __VA_ARGS__, 0)
#define __sync_fetch_and_or(...) UNRAVEL_SYNC(__sync_fetch_and_or, OR, __VA_ARGS__, 0)
#define __sync_fetch_and_xor(...) UNRAVEL_SYNC(__sync_fetch_and_xor, XOR, __VA_ARGS__, 0)
#define __sync_fetch_and_nand(...) UNRAVEL_SYNC(__sync_fetch_and_nand, NAND, __VA_ARGS__, 0)
#define __sync_add_and_fetch(...) \
    UNRAVEL_SYNC(__sync_add_and_fetch, ADD + UNRAVEL_OP_THEN_FETCH, __VA_ARGS__, 0)
#define __sync_sub_and_fetch(...) \
    UNRAVEL_SYNC(__sync_sub_and_fetch, SUB + UNRAVEL_OP_THEN_FETCH, __VA_ARGS__, 0)
#define __sync_and_and_fetch(...) \
    UNRAVEL_SYNC(__sync_and_and_fetch, AND + UNRAVEL_OP_THEN_FETCH, __VA_ARGS__, 0)
#define __sync_or_and_fetch(...) \
    UNRAVEL_SYNC(__sync_or_and_fetch, OR + UNRAVEL_OP_THEN_FETCH, __VA_ARGS__, 0)
#define __sync_xor_and_fetch(...) \
    UNRAVEL_SYNC(__sync_xor_and_fetch, XOR + UNRAVEL_OP_THEN_FETCH, __VA_ARGS__, 0)
#define __sync_nand_and_fetch(...) \
    UNRAVEL_SYNC(__sync_nand_and_fetch, NAND + UNRAVEL_OP_THEN_FETCH, __VA_ARGS__, 0)

#ifdef __clang__
/* What clang's <stdatomic.h> and libc++ use. A structure whose atomic form is padded stays
 * unwrapped. */
#define UNRAVEL_C11_TYPE(object) __typeof__((__c11_atomic_load)(object, 0))
#define UNRAVEL_C11_FITS(object) \
    (sizeof(UNRAVEL_C11_TYPE(object)) == sizeof *(object) && UNRAVEL_IS_MONITORED)
#define UNRAVEL_C11_COMPARE(builtin, object, expected, desired, success, failure)             \
    UNRAVEL_VALUE_IF(UNRAVEL_C11_FITS(object),                                                \
                     (builtin)(object, expected, desired, success, failure),                  \
                     UNRAVEL_COMPARING(UNRAVEL_C11_TYPE(object), object, expected, (desired), \
                                       success, failure))
#define UNRAVEL_C11_STRIDE(type) ((__INTPTR_TYPE__)((type)1 + 1) - 1)
#define UNRAVEL_C11_FETCH(builtin, operation, object, value, order)                      \
    UNRAVEL_VALUE_IF(                                                                    \
        UNRAVEL_ADDS_EXACTLY(UNRAVEL_C11_TYPE(object)), (builtin)(object, value, order), \
        UNRAVEL_FETCHING(                                                                \
            UNRAVEL_C11_TYPE(object), UNRAVEL_OP_##operation, order, object,             \
            (UNRAVEL_C11_TYPE(object))((value)*UNRAVEL_C11_STRIDE(UNRAVEL_C11_TYPE(object)))))

#define __c11_atomic_thread_fence(order) __atomic_thread_fence(order)
#define __c11_atomic_load(object, order)                                           \
    UNRAVEL_VALUE_IF(UNRAVEL_C11_FITS(object), (__c11_atomic_load)(object, order), \
                     UNRAVEL_LOADING(UNRAVEL_C11_TYPE(object), order, object))
#define __c11_atomic_store(object, value, order)                                                   \
    (UNRAVEL_C11_FITS(object)                                                                      \
         ? (void)__extension__ UNRAVEL_FETCHING(UNRAVEL_C11_TYPE(object), UNRAVEL_OP_STORE, order, \
                                                object, (value))                                   \
         : (__c11_atomic_store)(object, value, order))
#define __c11_atomic_exchange(object, value, order)                              \
    UNRAVEL_VALUE_IF(                                                            \
        UNRAVEL_C11_FITS(object), (__c11_atomic_exchange)(object, value, order), \
        UNRAVEL_FETCHING(UNRAVEL_C11_TYPE(object), UNRAVEL_OP_EXCHANGE, order, object, (value)))
#define __c11_atomic_compare_exchange_strong(...) \
    UNRAVEL_C11_COMPARE(__c11_atomic_compare_exchange_strong, __VA_ARGS__)
#define __c11_atomic_compare_exchange_weak(...) \
    UNRAVEL_C11_COMPARE(__c11_atomic_compare_exchange_weak, __VA_ARGS__)
#define __c11_atomic_fetch_add(...) UNRAVEL_C11_FETCH(__c11_atomic_fetch_add, ADD, __VA_ARGS__)
#define __c11_atomic_fetch_sub(...) UNRAVEL_C11_FETCH(__c11_atomic_fetch_sub, SUB, __VA_ARGS__)
#define __c11_atomic_fetch_and(...) UNRAVEL_C11_FETCH(__c11_atomic_fetch_and, AND, __VA_ARGS__)
#define __c11_atomic_fetch_or(...) UNRAVEL_C11_FETCH(__c11_atomic_fetch_or, OR, __VA_ARGS__)
#define __c11_atomic_fetch_xor(...) UNRAVEL_C11_FETCH(__c11_atomic_fetch_xor, XOR, __VA_ARGS__)
#endif

#endif
#endif
