/* random_code.h: writes random x86-64 functions for tests/programs/driven/run_sequences.c.
 * Invariant: what they compute depends on no undefined flag, and on no address that differs between
 * runs, so any two correct executions end in the same state. */
#ifndef SUPPORT_RANDOM_CODE_H
#define SUPPORT_RANDOM_CODE_H

#include <stdint.h>

/* An assembly file that defines sequence_0 and so on, and what the driver needs to find them. */
char *random_code(uint32_t seed, int sequences);

#endif
