/* evidence.h: whether a move that looks plain on x86 was written as an atomic access. */
#ifndef SYMBOLS_EVIDENCE_H
#define SYMBOLS_EVIDENCE_H

#include "symbols/symbols.h"

enum evidence_kind {
    EVIDENCE_NONE,
    EVIDENCE_ATOMIC,
    /* The statement reads like a plain access, but an optimiser may have folded an atomic load
     * from elsewhere into it. */
    EVIDENCE_PLAIN,
    EVIDENCE_SURELY_PLAIN /* and its operand is this location, whose type is not atomic */
};

struct evidence {
    enum evidence_kind kind;
    bool is_volatile;  /* the plain operand is */
    const char *field; /* "job.percent", if the statement reveals a heap block's type; or NULL */
};

struct access {
    struct place place; /* of the instruction */
    uint8_t flags;      /* enum access_flag */
    const struct location *location;
    const struct symbol_variable *variable; /* for a global, else NULL */
};

struct evidence symbols_evidence(struct symbols *symbols, const struct access *access);

#endif
