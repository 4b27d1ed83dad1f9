// Uses every form of atomic operation once, and checks what it returns. It is also built as C++.
#include <assert.h>
#include <stdint.h>
#include <string.h>

#define SEQ __ATOMIC_SEQ_CST

struct wide {
    __attribute__((aligned(16))) long low;
    long high;
};

struct odd {
    char bytes[3];
};

struct large {
    long words[5];
};

static int evaluations;

static void count(void) {
    evaluations++;
}

#define COUNTED(expression) (count(), expression)

#define CHECK_INTEGER(type)                                                     \
    do {                                                                        \
        static type word;                                                       \
        type expected = 1;                                                      \
        __atomic_store_n(&word, 6, __ATOMIC_RELEASE);                           \
        assert(__atomic_load_n((const type *)&word, __ATOMIC_CONSUME) == 6);    \
        assert(__atomic_exchange_n(&word, 12, SEQ) == 6);                       \
        assert(!__atomic_compare_exchange_n(&word, &expected, 2, 0, SEQ, SEQ)); \
        assert(__atomic_compare_exchange_n(&word, &expected, 10, 0, SEQ, SEQ)); \
        assert(expected == 12 && __atomic_fetch_add(&word, -1, SEQ) == 10);     \
        assert(__atomic_sub_fetch(&word, 2, SEQ) == 7);                         \
        assert(__atomic_fetch_and(&word, 5, SEQ) == 7);                         \
        assert(__atomic_or_fetch(&word, 8, SEQ) == 13);                         \
        assert(__atomic_xor_fetch(&word, 1, SEQ) == 12);                        \
        assert(__atomic_nand_fetch(&word, 4, SEQ) == (type) ~(type)4);          \
        assert(sizeof __atomic_load_n(&word, SEQ) == sizeof word);              \
    } while (0)

#define CHECK_BLOCK(type)                                                      \
    do {                                                                       \
        static type block, ones, twos, seen;                                   \
        memset(&ones, 1, sizeof ones), memset(&twos, 2, sizeof twos);          \
        __atomic_store(&block, &ones, SEQ);                                    \
        assert(!__atomic_compare_exchange(&block, &seen, &twos, 0, SEQ, SEQ)); \
        assert(__atomic_compare_exchange(&block, &seen, &twos, 0, SEQ, SEQ));  \
        __atomic_exchange(&block, &ones, &seen, SEQ);                          \
        assert(memcmp(&seen, &twos, sizeof seen) == 0);                        \
        __atomic_load(&block, &seen, SEQ);                                     \
        assert(memcmp(&seen, &ones, sizeof seen) == 0);                        \
    } while (0)

static void check_builtins(void) {
    CHECK_INTEGER(signed char);
    CHECK_INTEGER(uint16_t);
    CHECK_INTEGER(int);
    CHECK_INTEGER(uint64_t);
    CHECK_INTEGER(__int128_t);
    CHECK_BLOCK(struct wide);
    CHECK_BLOCK(struct odd);
    CHECK_BLOCK(struct large);

    static volatile int word;
    static char flag;
    assert(__sync_add_and_fetch(COUNTED(&word), COUNTED(3)) == 3 && evaluations == 2);
    assert(__sync_fetch_and_or(&word, __sync_fetch_and_sub(&word, 1)) == 2);
    assert(__sync_val_compare_and_swap(&word, 0, 9) == 3);
    assert(__sync_bool_compare_and_swap(&word, 3, 9));
    assert(__sync_lock_test_and_set(&word, 1) == 9);
    __sync_lock_release(&word);
    __sync_synchronize();
    assert(word == 0);
    assert(!__atomic_test_and_set(&flag, SEQ) && __atomic_test_and_set(&flag, SEQ));
    __atomic_clear(&flag, SEQ);
    assert(!flag);
}

static long row[4];

#ifdef __cplusplus
#include <atomic>
#include <memory>

static void check_standard() {
    std::atomic<long *> cursor{row};
    assert(cursor.fetch_add(3) == row && --cursor == row + 2);
    std::atomic<bool> ready{false};
    assert(!ready.exchange(true) && ready);
    std::atomic<wide> pair{wide{1, 2}};
    assert(pair.exchange(wide{3, 4}).high == 2 && pair.load().low == 3);
    std::atomic<double> real{1.5};
    assert(real.exchange(2.5) == 1.5);
    std::atomic_thread_fence(std::memory_order_acq_rel);
    std::shared_ptr<int> owner = std::make_shared<int>(1), other = owner;
    assert(owner.use_count() == 2);
}
#else
#include <stdatomic.h>

static void check_standard(void) {
    static _Atomic(long *) cursor = row;
    static _Atomic struct wide pair;
    static _Atomic double real = 1.5;
    static atomic_int count;
    static atomic_flag flag = ATOMIC_FLAG_INIT;
    long *expected = row;
    assert(atomic_compare_exchange_strong(&cursor, &expected, row + 1));
    atomic_fetch_add(&cursor, 8); /* gcc counts bytes, and clang elements */
#ifdef __clang__
    assert((uintptr_t)atomic_load(&cursor) == (uintptr_t)row + 9 * sizeof *row);
#else
    assert(atomic_load(&cursor) == row + 2);
#endif
    struct wide value = {3, 4};
    atomic_store(&pair, value);
    assert(atomic_load_explicit(&pair, memory_order_acquire).high == 4);
    assert(atomic_exchange(&real, 2.5) == 1.5);
    count += 2;
    assert(atomic_fetch_sub(&count, 5) == 2 && count == -3);
    assert(!atomic_flag_test_and_set(&flag));
    atomic_flag_clear(&flag);
    atomic_thread_fence(memory_order_acq_rel);
}
#endif

int main(void) {
    check_builtins();
    check_standard();
    return 0;
}
