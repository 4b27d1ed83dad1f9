/* fold.h: which of a story's steps to show. */
#ifndef EXPLAIN_FOLD_H
#define EXPLAIN_FOLD_H

#include "explain/story.h"

/* A step, or with none what lies between two. */
struct row {
    const struct story_step *step;
    const struct story_step *from, *to; /* both set if the thread changes here */
    const char *reason;                 /* for that: "preempted", "blocked" or NULL */
    uint64_t folded, folded_parts;
};

/* The key steps, and as many of their neighbours as fit; with no limit, every step. Returns struct
 * row, which the caller frees. */
GArray *story_rows(const struct story *story, unsigned limit);

/* The threads (uint32_t) that have a step among the rows, in order. The caller frees them. */
GArray *threads_of_rows(const GArray *rows);

/* "3 steps folded", or "". The caller frees it. */
char *fold_text(const struct row *gap);

/* As step_text(), and for a step that was never taken, why not. The caller frees it. */
char *row_text(const struct story *story, const struct story_step *step);

#endif
