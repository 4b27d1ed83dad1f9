/* manual.h: the fenced blocks of the manual's pages, so that tests run what readers see. */
#ifndef SUPPORT_MANUAL_H
#define SUPPORT_MANUAL_H

#include <glib.h>

struct block {
    const char *section; /* the last "## " heading, or "" */
    const char *language;
    const char *file; /* the word after the language, or NULL */
    const char *text;
};

struct shown_command {
    const char *line;
    const char *output; /* as a console block shows it, or "" */
};

/* struct block. `page` is a path from the repository's root. */
GArray *manual_blocks(const char *page);

/* struct shown_command: each line of an sh block, or those after "$ " in a console block. */
GArray *manual_commands(const struct block *block);

#endif
