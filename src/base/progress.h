/* progress.h: one line on a terminal that says how far long work has come.
 * Invariant: nothing is shown unless the command allows it, and none of it stays on the screen. */
#ifndef BASE_PROGRESS_H
#define BASE_PROGRESS_H

#include <glib.h>

/* Has no effect unless standard error is a terminal that can erase a line. */
void progress_allow(void);

/* Cheap enough to call for every run or chunk: work that is over in a moment shows nothing. */
void progress_show(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Call it when the work ends, before anything else is printed. */
void progress_clear(void);

#endif
