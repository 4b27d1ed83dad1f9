// Threads commit and move pieces of a 64 GiB PROT_NONE reservation with MAP_FIXED and mremap.
// expect: clean
#define _GNU_SOURCE
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define CHECK(x) ((x) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #x), exit(1)))

#define GIB (1ul << 30)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

enum { PIECE = 64 * 1024 };

static char *base;

static void *use_regions(void *arg) {
    for (int region = (intptr_t)arg; region < 64; region += 2) {
        char *low = base + region * GIB, *high = low + GIB - 2 * PIECE;
        CHECK(mmap(low, PIECE, PROT_READ | PROT_WRITE, ANONYMOUS | MAP_FIXED, -1, 0) == low);
        memset(low, region + 1, PIECE);
        CHECK(madvise(low, 4096, MADV_DONTNEED) == 0 && low[0] == 0);
        CHECK(mremap(low, PIECE, 2 * PIECE, MREMAP_MAYMOVE | MREMAP_FIXED, high) == high);
        CHECK(high[PIECE - 1] == region + 1 && high[PIECE] == 0);
        high[2 * PIECE - 1] = region;
    }
    return NULL;
}

int main(void) {
    base = mmap(NULL, 64 * GIB, PROT_NONE, ANONYMOUS, -1, 0);
    CHECK(base != MAP_FAILED);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, use_regions, (void *)1) == 0);
    use_regions((void *)0);
    pthread_join(thread, NULL);
    long sum = 0;
    for (int region = 0; region < 64; region++) {
        char *start = base + region * GIB;
        sum += start[GIB - 1];
        // The move left a hole at the start of the region, which others may have mapped since.
        CHECK(munmap(start + PIECE, GIB - PIECE) == 0);
    }
    printf("sum %ld\n", sum);
    return sum != 63 * 64 / 2;
}
