/* seeds.h: property tests try a few fixed seeds. TEST_SEEDS=N makes them try N. */
#ifndef SUPPORT_SEEDS_H
#define SUPPORT_SEEDS_H

#include <stdint.h>
#include <stdlib.h>

static inline uint32_t seed_count(uint32_t usual) {
    const char *wanted = getenv("TEST_SEEDS");
    return wanted ? (uint32_t)strtoul(wanted, NULL, 10) : usual;
}

#endif
