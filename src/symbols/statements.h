/* statements.h: what only the source can say of a place: whether it tests, and may fence. */
#ifndef SYMBOLS_STATEMENTS_H
#define SYMBOLS_STATEMENTS_H

#include "symbols/symbols.h"

/* Whether the frame, which may be NULL, stands in the condition of an `if` or a loop. */
bool symbols_is_test(struct symbols *symbols, const struct symbol_frame *frame);

/* An acquire or release fence compiles to nothing. False only if the source of all the stack's
 * units can be read, and none speaks of a fence. */
bool symbols_may_fence(struct symbols *symbols, const struct frame *stack);

#endif
