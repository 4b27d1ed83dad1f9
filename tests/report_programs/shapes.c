/* Each function makes one kind of access. The tests call them and watch one location. */
#include <stdatomic.h>
#include <string.h>

#include "shapes.h"

struct node {
    _Atomic int stop;
    int plain;
    int word; /* used through builtins */
    int total;
    struct node *_Atomic next;
};

struct other {
    int id;
    int stop;
};

atomic_int ready = 1;
int count, word, sink;
struct {
    int id;
    char flags[8];
    unsigned readable : 1, writable : 1;
    union {
        int whole;
        short half;
    } value;
    struct node grid[2][3];
} channel;

static inline int peek_word(struct node *node) {
    return __atomic_load_n(&node->word, __ATOMIC_RELAXED);
}

/* clang-format off */
void plain_read(void) { sink = count; }
void plain_word(void) { sink = word; }
void plain_write(void) {
    count = 1;
}
void explicit_load(void) { sink = atomic_load_explicit(&ready, memory_order_acquire); }
void builtin_store(void) { __atomic_store_n(&word, 1, __ATOMIC_RELEASE); }
void both_on_a_line(void) { if (atomic_load(&ready)) count++; }
void both_on_the_heap(struct node *n) { if (!__atomic_load_n(&n->word, __ATOMIC_ACQUIRE)) n->plain++; }
void both_by_pointer(int *p) { if (!__atomic_load_n(p + 2, __ATOMIC_ACQUIRE)) p[1] = 1; }
void implicit_load(struct node *n) { sink = n->stop; }
void implicit_pointer(struct node *n) { sink = n->next != 0; }
void implicit_after_cast(void *p) { sink = ((struct node *)p)->stop; }
void same_name(void *p) { ((struct other *)p)->stop = 9; }
void implicit_cast(void *p) { sink = *(atomic_int *)p; }
void member_read(struct node *n) { sink = n->plain; }
void plain_argument(struct node *n) { atomic_store_explicit(&n->stop, n->plain, memory_order_relaxed); }
void many_lines(struct node *n) {
    sink = 1 + __atomic_load_n(
        &n->word,
        __ATOMIC_ACQUIRE);
}
void macro_load(struct node *n) { fetch(n->word, sink); }
void macro_destination(struct node *n) { fetch(n->word, n->plain); }
void nested_macro(struct node *n) { publish(n->word, 3); }
void volatile_cast(struct node *n) { sink = PEEK(n->word); }
void object_macro(void) { if (IS_RUNNING) sink = 1; }
void inside_macro(void) { WHEN_READY(count++); }
void plain_macro(struct node *n) { BUMP(n->plain); }
void wrapper(struct node *n) { n->total += peek_word(n); }
void folded(struct node *n) {
    int seen = __atomic_load_n(&n->word, __ATOMIC_RELAXED);
    if (seen == 7)
        sink = 1;
}
void assembly(struct node *n) { __asm__ volatile("movl $1, %0" : "=m"(n->word)); }
void pragma(struct node *n) {
#pragma omp atomic write
    n->word = 1;
}
void after_comment(void) { /* atomic_store(&count, 1) */ count = strlen("atomic_load(&count)"); }
void twice(void) {
    count = 2;
    __asm__ volatile("" ::: "memory");
    count = 2;
}
/* clang-format on */

int *function_static(void) {
    static int calls[4];
    return &calls[2];
}

static inline __attribute__((always_inline)) void inner(void) {
    count = 5; /* inner */
}

void outer(void) {
    inner(); /* outer */
}
