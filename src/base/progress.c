/* progress.c: rewrites the terminal's last line. */
#include "base/progress.h"

#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

enum { INTERVAL_US = 200000 };

static pid_t owner; /* so that forked jobs keep quiet */
static int64_t due; /* 0: no work is under way */
static bool is_shown;

void progress_allow(void) {
    if (isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0)
        owner = getpid();
}

void progress_show(const char *format, ...) {
    int64_t now = owner ? g_get_monotonic_time() : 0;
    if (!owner || now < due)
        return;
    bool has_just_begun = !due;
    due = now + INTERVAL_US;
    if (has_just_begun || owner != getpid() || tcgetpgrp(STDERR_FILENO) != getpgrp())
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fprintf(stderr, ERASE_LINE "unravel: %s", text);
    is_shown = true;
}

void progress_clear(void) {
    if (is_shown && owner == getpid())
        fputs(ERASE_LINE, stderr);
    is_shown = false;
    due = 0;
}
