/* inert.h: makes anyone's bytes safe to show on a terminal. */
#ifndef BASE_INERT_H
#define BASE_INERT_H

#include <stddef.h>

/* A copy in which every byte of invalid UTF-8, or of a character that does not print, is \xNN. */
char *inert_text(const char *bytes, size_t size);

#endif
