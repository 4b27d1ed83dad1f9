/* exploration.c: a search's verdict and its table of outcomes, as text. */
#include "base/inert.h"
#include "report/writers.h"

enum { ROWS_SHOWN = 20, OUTPUT_WIDTH = 60 };

static char *inert_member(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key)) ?: "";
    return inert_text(text, strlen(text));
}

static void append_row(GString *text, const json_t *row) {
    g_autofree char *end = inert_member(row, "end");
    g_autofree char *raw = g_strconcat(json_string_value(json_object_get(row, "stdout")) ?: "",
                                       json_string_value(json_object_get(row, "stderr")), NULL);
    g_strdelimit(g_strchomp(raw), "\n\t", ' ');
    g_autofree char *output = inert_text(raw, strlen(raw));
    bool cut = g_utf8_strlen(output, -1) > OUTPUT_WIDTH;
    if (cut)
        *g_utf8_offset_to_pointer(output, OUTPUT_WIDTH) = '\0';
    g_string_append_printf(text, "%9" JSON_INTEGER_FORMAT "  %-*s%s%s\n",
                           json_integer_value(json_object_get(row, "runs")), *output ? 32 : 0, end,
                           output, cut ? "..." : "");
}

void exploration_append_text(GString *text, const json_t *exploration) {
    const json_t *rows = json_object_get(exploration, "outcomes");
    size_t count = json_array_size(rows);
    if (count)
        g_string_append_printf(text, "%9s  %-32s%s\n", "Schedules", "End", "Output");
    for (size_t i = 0; i < MIN(count, ROWS_SHOWN); i++)
        append_row(text, json_array_get(rows, i));
    if (count > ROWS_SHOWN)
        g_string_append_printf(text, "%9s  and %zu more in --format=json\n", "",
                               count - ROWS_SHOWN);
    g_autofree char *verdict = inert_member(exploration, "verdict");
    g_string_append_printf(text, "unravel: %s.\n", verdict);
}
