/* definitions.h: the macros and small functions that a compilation unit can see. */
#ifndef SYMBOLS_DEFINITIONS_H
#define SYMBOLS_DEFINITIONS_H

#include "symbols/macros.h"

struct definition {
    struct tokens parameters, body;
    bool takes_arguments, is_function;
    const struct definition *next; /* of the same name in the same file */
};

/* What one compilation unit can see. */
struct view {
    GPtrArray *headers;
    GHashTable *seen;    /* set of struct source */
    GPtrArray *folders;  /* where includes are sought */
    GHashTable *sought;  /* set of the names that have been */
    GHashTable *atomics; /* name -> its definition that leads to an atomic, or NULL */
};

/* The view of the unit of `scope`, which from now on also takes in `file`. */
struct view *definitions_view(struct macros *macros, Dwarf_Die *scope, struct source *file);

/* Those of that name in the view's header number `index`. */
const struct definition *definitions_in(const struct view *view, unsigned index, const char *name);

#endif
