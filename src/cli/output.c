/* output.c: names and creates outputs.
 * Invariant: a file is replaced only if the user named it, and never if it is also an input. */
#include "cli/output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

enum { TRACE_MODE = 0600, CREATE_FLAGS = O_WRONLY | O_CREAT | O_CLOEXEC };

char *output_name(const char *pattern, pid_t pid) {
    GString *name = g_string_new(NULL);
    for (const char *at = pattern; *at; at++) {
        if (at[0] == '%' && at[1] == 'p')
            g_string_append_printf(name, "%d", pid);
        else
            g_string_append_c(name, *at);
        at += at[0] == '%' && (at[1] == 'p' || at[1] == '%');
    }
    return g_string_free(name, false);
}

bool is_same_regular_file(const char *one, const char *other) {
    struct stat first, second;
    return one && other && stat(one, &first) == 0 && stat(other, &second) == 0 &&
           S_ISREG(first.st_mode) && first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool output_spares_inputs(const char *path, const struct options *options, GError **error) {
    bool is_input = is_same_regular_file(path, options->operands[0]) ||
                    (options->program && is_same_regular_file(path, options->program[0]));
    for (guint i = 0; i < options->suppressions->len; i++)
        is_input |= is_same_regular_file(path, options->suppressions->pdata[i]);
    return !is_input || fail(error, "will not write %s: it is also an input", path);
}

static int create_numbered(char **path, const char *extension) {
    for (unsigned number = 1;; number++) {
        *path = number == 1 ? g_strdup_printf("unravel.%s", extension)
                            : g_strdup_printf("unravel.%u.%s", number, extension);
        int descriptor = open(*path, CREATE_FLAGS | O_EXCL, TRACE_MODE);
        if (descriptor >= 0 || errno != EEXIST)
            return descriptor;
        g_free(*path);
    }
}

int output_create(char **path, const char *extension) {
    if (!*path)
        return create_numbered(path, extension);
    int descriptor = open(*path, CREATE_FLAGS | O_TRUNC, TRACE_MODE);
    struct stat status;
    /* A file that was there before would keep its mode. */
    if (descriptor >= 0 && fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode))
        fchmod(descriptor, TRACE_MODE);
    return descriptor;
}
