// What the generated functions and their driver agree on.
#ifndef SEQUENCES_H
#define SEQUENCES_H

#include <stdint.h>

// Pointers lead only here, so that they are the same in every run. It fits a 32-bit address.
enum { ARENA = 0x10000000, ARENA_BYTES = 4096, AREA_BYTES = 256 };

// A function loads all of this on entry, and stores it before it returns.
struct machine {
    uint64_t registers[16];
    uint8_t vectors[16][32];
    uint8_t near[AREA_BYTES]; // reached relative to rip
    uint8_t frame[AREA_BYTES];
    uint64_t flags;
};

#endif
