/* names.h: makes the names found in binaries and traces fit to read. The caller frees results. */
#ifndef SYMBOLS_NAMES_H
#define SYMBOLS_NAMES_H

#include <stdbool.h>

/* Demangles C++ and Rust, and drops symbol versions and the suffixes of a compiler's clones. */
char *name_demangle(const char *symbol);

/* "__memmove_avx_unaligned_erms" is "memmove". */
char *name_of_libc_routine(const char *symbol);

/* Drops template arguments, parameters and the return type: "std::vector::push_back". */
char *name_abbreviate(const char *function);

/* The part of `path` after its last slash. Not a copy. */
const char *name_of_file(const char *path);

/* Both lists end with NULL. A NULL text matches nothing. */
bool name_starts_with_any(const char *text, const char *const *prefixes);
bool name_contains_any(const char *text, const char *const *parts);

#endif
