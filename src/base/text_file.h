/* text_file.h: reads a text file as an editor on any system may have saved it. */
#ifndef BASE_TEXT_FILE_H
#define BASE_TEXT_FILE_H

#include <glib.h>
#include <jansson.h>

/* Without its byte order mark, and converted if it is UTF-16. The caller frees it.
 * The errors of both functions begin with the path. */
char *text_file_read(const char *path, unsigned megabytes_max, GError **error);

json_t *json_file_read(const char *path, GError **error);

#endif
