/* debugger.h: hands a serial run to gdb, as if the program itself had stopped there. */
#ifndef REPLAY_DEBUGGER_H
#define REPLAY_DEBUGGER_H

#include "serial/session.h"

/* Returns when gdb quits, with its exit status in `*status`. The run cannot go on afterwards.
 * `focus` is the thread to select, and `arguments` (NULL-terminated) are passed on. */
bool debugger_run(const struct stop *stop, uint32_t focus, char *const *arguments, int *status,
                  GError **error);

#endif
