/* print.h: a story in the terminal, with a column for each thread. */
#ifndef EXPLAIN_PRINT_H
#define EXPLAIN_PRINT_H

#include "explain/cause.h"

struct page_size {
    unsigned columns;
    bool folds, coloured;
};

/* Everything that it appends is inert. */
void story_print_steps(GString *out, const struct story *story, struct page_size size);
void print_paragraph(GString *out, const char *lead, const char *text, struct page_size size);

#endif
