/* symbols.h: turns places into functions, source lines and variable names, outside the process.
 * Invariant: a module is opened on first use, and only a file with its build id is believed.
 * Every result lives until symbols_free(). Strings are as the files have them: untrusted bytes. */
#ifndef SYMBOLS_SYMBOLS_H
#define SYMBOLS_SYMBOLS_H

#include "analyze/finding.h"

struct symbols;

/* One function's part in a place. Code that was inlined gives several. */
struct symbol_frame {
    const char *function; /* demangled, or NULL */
    const char *file;     /* or NULL */
    uint32_t line;        /* 0: unknown */
    uint32_t column;      /* 0: unknown */
    const char *module;   /* its path, or NULL */
    uint64_t offset;
    bool inlined; /* into the next frame */
    bool library; /* the system's or a language's own code, not the user's */
};

/* `folders` (NULL-terminated, or NULL) are searched for binaries and separate debug files. Opens
 * nothing. Modules are told apart by path and build id, so a `struct module` may be temporary. */
struct symbols *symbols_new(const char *const *folders);
void symbols_free(struct symbols *symbols);

/* One line, safe to print: "pick at stock.c:12", "pick (stock+0x11a9)" or "stock+0x11a9". The
 * caller frees it with g_free(). */
char *symbols_describe(struct symbols *symbols, struct place place);

#endif
