/* mentions.h: the accesses to memory that a statement of source code spells out. */
#ifndef SYMBOLS_MENTIONS_H
#define SYMBOLS_MENTIONS_H

#include "symbols/source.h"
#include "symbols/units.h"

enum storage {
    STORAGE_NONE,    /* a mere value */
    STORAGE_UNKNOWN, /* a name that the debug information lacks */
    STORAGE_LOCAL,
    STORAGE_STATIC,
    STORAGE_POINTED /* reached through a pointer or reference */
};

struct operand {
    enum storage storage;
    const char *variable; /* unless reached through a pointer */
    const char *member;   /* the last one selected, or NULL */
    bool typed;
    Dwarf_Die type;
    /* Where a pointer to a known type was followed: that type, and the operand's place in it. */
    bool held;
    Dwarf_Die holder;
    uint64_t offset, length;
    bool address;     /* this stands for a pointer to the operand */
    bool atomic;      /* cast to a volatile or atomic type */
    const char *cast; /* the last word of the type that it was cast to, or NULL */
    const struct token *first, *last;
};

struct mention {
    struct operand operand;
    unsigned use; /* USE_READ, USE_WRITE */
    bool atomic;
};

/* Returns struct mention. Names are resolved in `scopes` (Dwarf_Die, outermost first; not empty).
 * The tokens must outlive the result. */
GArray *mentions_find(struct tokens statement, struct units *units, GArray *scopes);

#endif
