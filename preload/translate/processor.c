#include "translate/processor.h"

#include <cpuid.h>
#include <signal.h>

#include "runtime/system.h"

enum {
    LEGACY_BYTES = 512,
    HEADER_BYTES = 64,
    XSAVE_LEAF = 13,
    UP_TO_AVX512 = 0xe7, /* we never touch the tiles or the protection keys beyond */
    LEGACY_FEATURES = 3,
};

uint32_t vector_state_bytes = LEGACY_BYTES + HEADER_BYTES;
static uint32_t features;

void processor_start(void) {
    unsigned a = 0, b = 0, c = 0, d = 0;
    __cpuid(1, a, b, c, d);
    if (!(c & bit_SSE4_2) || !(c & bit_CMPXCHG16B) || !(c & bit_OSXSAVE))
        give_up("the full level needs a processor with SSE4.2, CMPXCHG16B and XSAVE");
    __asm__("xgetbv" : "=a"(features), "=d"(d) : "c"(0));
    features &= UP_TO_AVX512;
    /* The highest feature lies last. CPUID is slow in a virtual machine, so ask once. */
    if (features > LEGACY_FEATURES) {
        __cpuid_count(XSAVE_LEAF, 31 - __builtin_clz(features), a, b, c, d);
        vector_state_bytes = a + b;
    }
}

void vector_state_save(void *area) {
    uint64_t *header = (uint64_t *)((char *)area + LEGACY_BYTES);
    for (size_t i = 0; i < HEADER_BYTES / sizeof *header; i++)
        header[i] = 0;
    __asm__ volatile("xsave64 (%0)" : : "r"(area), "a"(features), "d"(0) : "memory");
    header[0] |= LEGACY_FEATURES; /* a handler's changes to these must take effect */
    *((struct _fpx_sw_bytes *)header - 1) =
        (struct _fpx_sw_bytes){FP_XSTATE_MAGIC1,
                               vector_state_bytes + FP_XSTATE_MAGIC2_SIZE,
                               features,
                               vector_state_bytes,
                               {0}};
    *(uint32_t *)((char *)area + vector_state_bytes) = FP_XSTATE_MAGIC2;
}

void vector_state_restore(const void *area) {
    __asm__ volatile("xrstor64 (%0)" : : "r"(area), "a"(features), "d"(0) : "memory");
}
