/* huge_pages.c: moves the densely used parts of the shadow to huge pages. */
#include <sys/mman.h>

#include "shadow/shadow.h"

enum {
    HUGE_BYTES = 2 << 20,
    DENSE_PAGES = 48,   /* of the 512 in a huge page */
    HUGE_LIMIT = 16384, /* each may split a mapping, of which a process can have only so many */
    TALLY_BITS = 12,
    COLLAPSE = 25 /* MADV_COLLAPSE */
};

/* Races on these only shift the moment of a promotion. */
static struct tally { uint32_t chunk, pages; } tallies[1 << TALLY_BITS];
static uint32_t promoted;

static void count(uint64_t cell, uint32_t pages) {
    uint32_t chunk = (uint32_t)(cell / HUGE_BYTES);
    struct tally *tally = &tallies[chunk % COUNT_OF(tallies)];
    if (tally->chunk != chunk)
        *tally = (struct tally){chunk, 0};
    if (tally->pages >= DENSE_PAGES || promoted >= HUGE_LIMIT)
        return;
    tally->pages += pages;
    if (tally->pages < DENSE_PAGES)
        return;
    promoted++;
    SYS(madvise, round_down(cell, HUGE_BYTES), HUGE_BYTES, MADV_HUGEPAGE);
    SYS(madvise, round_down(cell, HUGE_BYTES), HUGE_BYTES, COLLAPSE);
}

void shadow_note_fresh_page(const struct cell *first) {
    count((uint64_t)first, 1);
}

void shadow_expect_dense(uint64_t address, uint64_t size) {
    uint64_t end = (uint64_t)cell_of(address) + 2 * size;
    for (uint64_t at = (uint64_t)cell_of(address), next; at < end; at = next) {
        next = MIN(round_down(at, HUGE_BYTES) + HUGE_BYTES, end);
        count(at, (uint32_t)((next - at) / PAGE_BYTES));
    }
}
