/* labels.h: holds unravel against a program that states its own verdict.
 *
 *     // expect: race        a data-race error whose stacks hold every line marked `// RACE`
 *     // expect: clean       no error, a complete report, and the native output and status
 *     // expect: lock-order  or any other kind: an error of that kind
 *     // expect: fails       only some schedules break it, so one run shows no data race
 *     // flags: ...          for the compiler, expanded by the shell */
#ifndef SUPPORT_LABELS_H
#define SUPPORT_LABELS_H

#include "support/programs.h"

/* What follows `// KEY: ` in a source, or "". */
const char *label_of(const char *source, const char *key);

/* A .c, .cc or .rs file, at that optimisation level. Skips the test if Rust is not installed. */
const char *compile_labelled(const char *source, int level);

/* Both return the last run. The second tries levels 0 and 2. */
struct result check_label_at(const char *source, int level);
struct result check_label(const char *source);

#endif
