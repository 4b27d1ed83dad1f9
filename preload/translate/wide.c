/* wide.c: checks the accesses whose extent is known only when they run. Called by thunks. */
#include "translate/exit.h"

enum { SAVED_FLAGS = 8, DIRECTION_FLAG = 1 << 10 };

void access_repeated(struct thread *self, const uint64_t *registers, struct wide_site *wide) {
    /* A search may stop after any element, and its count is often just "unlimited". */
    uint64_t count = wide->stops_early ? MIN(registers[RCX], 1) : registers[RCX];
    uint64_t bytes = count * wide->site.size;
    uint64_t start = registers[wide->pointer];
    if (registers[SAVED_FLAGS] & DIRECTION_FLAG)
        start -= bytes - wide->site.size;
    shadow_access_routine(self, start, bytes, &wide->site);
}

static bool lane_is_on(const struct cpu *cpu, const struct lanes *lanes, unsigned lane) {
    return lanes->all ||
           (lanes->mask_in_vector ? cpu->vector_mask[(lane + 1) * lanes->bytes - 1] >> 7
                                  : cpu->lane_mask >> lane & 1);
}

static int64_t lane_index(const struct cpu *cpu, const struct lanes *lanes, unsigned lane) {
    return lanes->index_bytes == sizeof(int32_t) ? ((const int32_t *)cpu->vector_index)[lane]
                                                 : ((const int64_t *)cpu->vector_index)[lane];
}

void access_lanes(struct thread *self, uint64_t address, struct wide_site *wide) {
    const struct lanes *lanes = &wide->lanes;
    uint64_t done = 0;
    for (unsigned lane = 0; lane < lanes->count; lane++) {
        if (!lane_is_on(&self->cpu, lanes, lane))
            continue;
        uint64_t offset = lanes->index_bytes
                              ? (uint64_t)lane_index(&self->cpu, lanes, lane) << lanes->scale_log
                              : (lanes->packed ? done++ : lane) * lanes->bytes;
        shadow_access_range(self, address + offset, lanes->bytes, &wide->site);
    }
}
