/* output.h: opens the files that a command writes. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include <sys/types.h>

#include "cli/options.h"

/* Replaces %p with the pid and %% with %. */
char *output_name(const char *pattern, pid_t pid);

/* Fails if writing `path` would destroy the program, the trace or another input of the command. */
bool output_spares_inputs(const char *path, const struct options *options, GError **error);
bool is_same_regular_file(const char *one, const char *other);

/* Returns a descriptor, or -1 with errno set. If `*path` is NULL, sets it to the first free name of
 * unravel.EXTENSION, unravel.2.EXTENSION and so on. */
int output_create(char **path, const char *extension);

#endif
