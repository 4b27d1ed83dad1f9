/* objects.h: what the source calls the memory that a step uses, and how its values read.
 * Invariant: where a statement allows two readings, neither is given. */
#ifndef SYMBOLS_OBJECTS_H
#define SYMBOLS_OBJECTS_H

#include "symbols/symbols.h"
#include "symbols/units.h"

enum object_use { USED_BY_READ, USED_BY_WRITE, USED_AS_LOCK, USED_AS_CONDITION, USED_AS_SEMAPHORE };

/* A type that was not found has no `addr`. */
struct source_object {
    Dwarf_Die type;
    const char *variable; /* "done" or "job.done", if it is a local; else NULL */
    const char *record;   /* the name of the record that a pointer led to, or NULL */
    Dwarf_Die record_type;
    uint64_t offset, record_size;
};

/* By the innermost statement of the user's own. A local is a candidate only if `may_be_local`. */
struct source_object symbols_object(struct symbols *symbols, const struct frame *stack,
                                    enum object_use use, uint32_t size, bool may_be_local);

/* "Till.cash", if the statement reaches the object as a record's member; else NULL. */
const char *symbols_member(struct symbols *symbols, const struct frame *stack, enum object_use use,
                           uint32_t size);

struct object_part {
    const char *path;   /* ".flags[3]", without a library's private members */
    const char *member; /* the innermost, private or not; or NULL */
    Dwarf_Die type;
};

/* A size of 0 asks for the object that starts there. */
struct object_part symbols_part(struct symbols *symbols, Dwarf_Die record, uint64_t offset,
                                uint32_t size);
struct object_part symbols_global_part(struct symbols *symbols, struct place place, uint32_t size);

bool scalar_is_pointer(Dwarf_Die type);
/* "2.5", "true" or "CONNECTING". NULL unless the type is a number of that size. */
const char *symbols_scalar(struct symbols *symbols, Dwarf_Die type, uint64_t bits, uint32_t size);
/* The start of the constant string at the place, in quotes; or NULL. */
const char *symbols_literal(struct symbols *symbols, struct place place);

#endif
