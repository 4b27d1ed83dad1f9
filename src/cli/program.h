/* program.h: finds the program that the user named, and checks that it can be monitored. */
#ifndef CLI_PROGRAM_H
#define CLI_PROGRAM_H

#include <glib.h>

/* Returns its path. The error's code is the exit status, where that is not 125. */
char *program_find(const char *name, GError **error);

/* Fills the error for a program that exec refuses with `number`. */
void program_cannot_run(const char *name, int number, GError **error);

#endif
