/* error.h: fills a GError and returns false, so that a failure is one statement. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <errno.h>
#include <glib.h>
#include <stdbool.h>

#define UNRAVEL_ERROR g_quark_from_static_string("unravel")

#define fail(error, ...) (g_set_error(error, UNRAVEL_ERROR, 0, __VA_ARGS__), failed())

/* Ends the message with the reason that errno gives. */
#define fail_errno(error, ...)                                                                \
    (set_errno_error(error), g_prefix_error(error, ": "), g_prefix_error(error, __VA_ARGS__), \
     failed())

static inline bool failed(void) {
    return false;
}

static inline void set_errno_error(GError **error) {
    const char *reason = g_strerror(errno);
    g_set_error_literal(error, UNRAVEL_ERROR, 0, reason);
}

#endif
