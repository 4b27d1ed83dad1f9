/* message.c: prints errors, and guesses what a mistyped word was meant to be. */
#include "cli/message.h"

#include <stdio.h>

#include "base/error.h"
#include "base/inert.h"
#include "base/progress.h"

enum { LONGEST_WORD = 32 };

void say(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = inert_text(text, strlen(text));
    progress_clear();
    fprintf(stderr, "unravel: %s\n", line);
}

int complain(GError *error) {
    int status = error->domain == UNRAVEL_ERROR && error->code ? error->code : EXIT_CANNOT_MONITOR;
    say("%s", error->message);
    g_error_free(error);
    return status;
}

int finish_output(int status) {
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    say("cannot write to standard output: %s", g_strerror(errno));
    return EXIT_CANNOT_MONITOR;
}

int trace_status(const char *path, const struct trace_summary *trace) {
    if (trace->whole)
        return 0;
    say(TRACE_CUT_FORMAT, path, trace->bytes);
    return EXIT_CANNOT_MONITOR;
}

static void append_word(GString *line, const char *word) {
    static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+,-./:=_";
    g_autofree char *quoted = *word && !word[strspn(word, plain)] ? NULL : g_shell_quote(word);
    g_string_append_printf(line, " %s", quoted ? quoted : word);
}

char *command_line(const char *command, const char *path, char *const *program) {
    GString *line = g_string_new("unravel");
    g_autofree char *file = g_strconcat(path[0] == '-' ? "./" : "", path, NULL);
    append_word(line, command);
    append_word(line, file);
    if (program)
        append_word(line, "--");
    for (; program && *program; program++)
        append_word(line, *program);
    return g_string_free(line, false);
}

/* Insertions, deletions, replacements and swaps of neighbours. */
static size_t edit_distance(const char *one, const char *other) {
    size_t rows = strnlen(one, LONGEST_WORD), columns = strnlen(other, LONGEST_WORD);
    size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {0};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            cost[i][j] = i + j;
            if (i == 0 || j == 0)
                continue;
            cost[i][j] = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1,
                             cost[i - 1][j - 1] + (one[i - 1] != other[j - 1]));
            if (i > 1 && j > 1 && one[i - 1] == other[j - 2] && one[i - 2] == other[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}

void suggest(GError **error, const char *word, const char *prefix, const char *const *known) {
    const char *best = NULL;
    size_t best_distance = strlen(word) < 5 ? 2 : 3;
    for (; *known; known++) {
        size_t distance = g_str_has_prefix(*known, word) ? 1 : edit_distance(word, *known);
        if (distance < best_distance) {
            best = *known;
            best_distance = distance;
        }
    }
    if (best) {
        g_autofree char *message = (*error)->message;
        (*error)->message = g_strdup_printf("%s; did you mean %s%s?", message, prefix, best);
    }
}
