/* macros.h: sees through the macros and small functions with which programs wrap their atomics. */
#ifndef SYMBOLS_MACROS_H
#define SYMBOLS_MACROS_H

#include <elfutils/libdw.h>

#include "symbols/source.h"

enum atomic_use {
    USE_READ = 1,
    USE_WRITE = 2,
    USE_BY_NAME = 4 /* the operand may be the object itself, and not its address */
};

/* What a call of that name does atomically to its first operand: enum atomic_use bits, or 0. */
unsigned atomic_call_use(const char *name);

/* The same for a method, judged by its name alone. */
unsigned atomic_method_use(const char *name);

bool token_is_asm(struct tokens tokens, size_t index);

struct macros;

struct macros *macros_new(struct sources *sources);
void macros_free(struct macros *macros);

/* The statement (struct token) with its macros expanded, and those small functions that lead to an
 * atomic operation. They are sought in `file` and in what the unit of `scope` includes. Tokens from
 * a body take the position of the call. */
GArray *macros_expand(struct macros *macros, Dwarf_Die *scope, struct source *file,
                      struct tokens statement);

#endif
