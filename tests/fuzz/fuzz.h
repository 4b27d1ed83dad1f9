/* fuzz.h: libFuzzer targets for the parsers of src/, all in one program. scripts/fuzz runs them.
 * Except for the rings, an input is a file as a user would give it, so unravel can open it too. */
#ifndef FUZZ_FUZZ_H
#define FUZZ_FUZZ_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Each reads the file, and uses what it read as the commands do. */
void fuzz_trace(const char *path);
void fuzz_rings(const char *path);
void fuzz_schedule(const char *path);
void fuzz_checkpoint(const char *path);
void fuzz_report(const char *path);
void fuzz_suppressions(const char *path);
void fuzz_options(const char *path);
void fuzz_lab(const char *path);

/* Changes a trace's events and writes it with sound checksums, which changed bytes never have. */
size_t mutate_trace(uint8_t *data, size_t size, size_t size_max, unsigned seed);

/* A file in memory that holds the bytes until the next call. */
const char *file_of(const void *bytes, size_t size);

/* Aborts unless the text is safe on a terminal. */
void assert_inert(const char *text);

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t size_max);

#endif
