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

enum code_kind {
    CODE_ORDINARY,
    CODE_SYSTEM,  /* a shared library in one of the system's folders */
    CODE_LIBC,    /* the C library or the loader */
    CODE_MONITOR, /* libunravel */
    CODE_STUB,    /* a PLT entry */
    CODE_ENTRY    /* the program's _start */
};

struct symbol_site {
    enum code_kind kind;
    const struct symbol_frame *frames; /* innermost first */
    unsigned count;                    /* at least 1 */
};

struct symbol_variable {
    const char *name;       /* "net::channel", or NULL if no symbol covers the place */
    const char *path;       /* "net::channel.flags[3]", or without types "channel+12" */
    const char *identifier; /* as the source spells it: "channel" */
    const char *file;       /* where it is defined, or NULL */
    uint32_t line;
    GPtrArray *members; /* names of the members that hold the bytes; NULL if the type is unknown */
    bool atomic;
};

/* `folders` (NULL-terminated, or NULL) are searched for binaries and separate debug files. Opens
 * nothing. Modules are told apart by path and build id, so a `struct module` may be temporary. */
struct symbols *symbols_new(const char *const *folders);
void symbols_free(struct symbols *symbols);

const struct symbol_site *symbols_site(struct symbols *symbols, struct place place);

/* The global that holds `size` bytes at the place. Fastest once the code that uses it has been
 * looked up, since those units are searched first. */
const struct symbol_variable *symbols_variable(struct symbols *symbols, struct place place,
                                               uint32_t size);

/* The frame's line of source without its indentation, or NULL. */
const char *symbols_source_line(struct symbols *symbols, const struct symbol_frame *frame);

/* All the lines of a file that a frame names, or NULL. */
const GPtrArray *symbols_source_lines(struct symbols *symbols, const char *file);

/* Sentences on files that were needed so far, and are missing or out of date. */
const GPtrArray *symbols_remarks(const struct symbols *symbols);

/* "stock.c:12", or else "stock+0x11a9". The caller frees it. */
char *symbol_frame_position(const struct symbol_frame *frame);

#endif
