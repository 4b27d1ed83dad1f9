/* operands.h: gives the names and operators of a statement their meaning, from DWARF. */
#ifndef SYMBOLS_OPERANDS_H
#define SYMBOLS_OPERANDS_H

#include "symbols/mentions.h"

struct names_in_scope {
    struct units *units;
    GArray *scopes; /* Dwarf_Die, outermost first */
};

/* A local, a member of `this`, a lambda's capture, or a global. */
struct operand operand_named(const struct names_in_scope *names, const struct token *name);

/* What the operand points to, or an element of it if it is an array. */
struct operand operand_target(struct operand pointer);

/* If the record's type is unknown, a member of that name anywhere in the unit stands in. */
struct operand operand_member(const struct names_in_scope *names, struct operand record,
                              const struct token *name);

/* The DWARF tag of its type, or 0. */
int operand_tag(struct operand *operand);

#endif
