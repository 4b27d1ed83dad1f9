/* spans.h: disjoint address ranges in a GTree. A value starts with its struct span. */
#ifndef ANALYZE_SPANS_H
#define ANALYZE_SPANS_H

#include <glib.h>
#include <stdint.h>

struct span {
    uint64_t first, last;
};

/* `length` is not 0. A span stops at the end of the address space. */
static inline struct span span_of(uint64_t start, uint64_t length) {
    return (struct span){start, start + MIN(length - 1, UINT64_MAX - start)};
}

/* Spans that overlap are equal, so a lookup finds one that overlaps its key. */
static inline int span_compare(const void *left, const void *right, void *unused G_GNUC_UNUSED) {
    const struct span *first = left;
    const struct span *second = right;
    return (first->first > second->last) - (first->last < second->first);
}

static inline GTree *spans_new(void) {
    return g_tree_new_full(span_compare, NULL, g_free, NULL);
}

#endif
