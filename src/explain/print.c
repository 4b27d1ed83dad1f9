/* print.c: draws a story's rows, with a column for each thread and the source beside them. */
#include "explain/print.h"

#include "base/inert.h"
#include "explain/fold.h"

enum {
    ROWS_MAX = 26,
    SOURCE_WIDTH_MIN = 44,
    COLUMN_WIDTH_MIN = 10,
    COLUMN_WIDTH_MAX = 24,
    CELL_WIDTH_MAX = 48
};

struct table_of_steps {
    const struct story *story;
    struct page_size size;
    GString *out;
    const GArray *rows, *columns;
    struct table column_of;
    unsigned step_width, number_width, column_width, width, where_width;
    const char *file;   /* a position in the one file that all shown steps lie in, or NULL */
    size_t file_length; /* of its name and the colon, which rows leave out */
};

static const struct story_step *step_in_row(const struct table_of_steps *table, guint index) {
    return g_array_index(table->rows, struct row, index).step;
}

static unsigned width_of(const char *text) {
    unsigned width = 0;
    for (; *text; text = g_utf8_next_char(text))
        width += g_unichar_iswide(g_utf8_get_char(text)) ? 2 : 1;
    return width;
}

static char *fitted(const char *text, unsigned width) {
    char *inert = inert_text(text, strlen(text));
    if (width_of(inert) <= width)
        return inert;
    char *end = inert;
    for (unsigned used = 1; (used += g_unichar_iswide(g_utf8_get_char(end)) ? 2 : 1) <= width;)
        end = g_utf8_next_char(end);
    *end = '\0';
    char *cut = g_strconcat(inert, "…", NULL);
    g_free(inert);
    return cut;
}

static void put(const struct table_of_steps *table, const char *style, const char *text) {
    if (table->size.coloured && *text)
        g_string_append_printf(table->out, "\033[%sm%s\033[0m", style, text);
    else
        g_string_append(table->out, text);
}

static unsigned left_of(const struct table_of_steps *table, uint32_t thread) {
    return map_find(&table->column_of, thread)->number * table->column_width;
}

static const char *style_of(const struct table_of_steps *table, uint32_t thread, bool bold) {
    static const char *const styles[] = {"1;34", "1;33", "1;36", "1;35", "1;32"};
    return styles[left_of(table, thread) / table->column_width % G_N_ELEMENTS(styles)] +
           (bold ? 0 : strlen("1;"));
}

static void put_lanes(const struct table_of_steps *table, unsigned from, unsigned to) {
    g_autoptr(GString) lanes = g_string_new(NULL);
    for (unsigned at = from; at < to; at++)
        g_string_append(lanes, at % table->column_width == 0 &&
                                       at / table->column_width < table->columns->len &&
                                       (at > from || !at)
                                   ? "│"
                                   : " ");
    put(table, "2", lanes->str);
}

static void end_row(const struct table_of_steps *table) {
    while (g_str_has_suffix(table->out->str, " "))
        g_string_truncate(table->out, table->out->len - 1);
    g_string_append_c(table->out, '\n');
}

static char *cell_of(const struct story *story, const struct story_step *step) {
    g_autofree char *text = row_text(story, step);
    return fitted(text, CELL_WIDTH_MAX);
}

static char *where_of(const struct table_of_steps *table, const struct story_step *step) {
    return fitted(step->where + (*step->where ? table->file_length : 0), CELL_WIDTH_MAX);
}

/* Parts hang out to the right, so that the steps line up. */
static void put_label(const struct table_of_steps *table, const struct story_step *step) {
    g_autofree char *label = step->number ? step_label_text(step) : g_strdup("-");
    int digits = (int)strcspn(label, "."), indent = (int)table->step_width - digits;
    g_string_append_printf(table->out, "%c %*s%-*s  ", step->is_key ? '*' : ' ', indent, "",
                           (int)table->number_width - indent, label);
}

static void print_step(const struct table_of_steps *table, const struct story_step *step,
                       const struct story_step *above) {
    put_label(table, step);
    g_autofree char *cell = cell_of(table->story, step);
    unsigned left = left_of(table, step->thread);
    put_lanes(table, 0, left);
    put(table, style_of(table, step->thread, step->is_key), cell);
    put_lanes(table, left + width_of(cell), table->width + 2);
    if (!above || above->thread != step->thread || !g_str_equal(above->where, step->where)) {
        g_autofree char *where = where_of(table, step);
        unsigned used = table->number_width + table->width + table->where_width + 8;
        g_autofree char *source =
            fitted(step_source(step), MAX(table->size.columns, used + 20) - used);
        put(table, "2", where);
        g_string_append_printf(table->out, "%*s%s", (int)(table->where_width + 2 - width_of(where)),
                               "", source);
    }
    end_row(table);
}

static void print_gap(const struct table_of_steps *table, const struct row *gap) {
    g_string_append_printf(table->out, "  %*s  ", table->number_width, "");
    unsigned start = gap->from ? left_of(table, gap->from->thread) : 0;
    unsigned end = gap->from ? left_of(table, gap->to->thread) : 0;
    put_lanes(table, 0, MIN(start, end));
    g_autoptr(GString) arrow = g_string_new(!gap->from ? "┆" : start < end ? "╰" : "╭");
    for (unsigned at = MIN(start, end) + 1; at < MAX(start, end); at++)
        g_string_append(arrow, "─");
    g_string_append(arrow, !gap->from ? "" : start < end ? "╮" : "╯");
    g_autofree char *note = fold_text(gap);
    if (gap->reason)
        g_string_append_printf(arrow, " %s%s", gap->reason, *note ? ";" : "");
    put(table, g_strcmp0(gap->reason, "preempted") == 0 ? "1;31" : "2", arrow->str);
    g_string_append_c(table->out, ' ');
    put(table, "2", note);
    end_row(table);
}

static void find_common_file(struct table_of_steps *table) {
    for (guint i = 0; i < table->rows->len; i++) {
        const char *where = step_in_row(table, i) ? step_in_row(table, i)->where : "";
        const char *colon = strrchr(where, ':');
        if (!*where)
            continue;
        if (!colon || (table->file && strncmp(where, table->file, table->file_length) != 0)) {
            table->file = NULL;
            table->file_length = 0;
            return;
        }
        table->file = where;
        table->file_length = colon + 1 - where;
    }
}

static void lay_out(struct table_of_steps *table) {
    unsigned widest = 0, part_width = 0;
    table->step_width = 1;
    for (guint i = 0; i < table->rows->len; i++) {
        const struct story_step *step = step_in_row(table, i);
        if (!step)
            continue;
        g_autofree char *cell = cell_of(table->story, step), *where = where_of(table, step);
        g_autofree char *label = step_label_text(step);
        widest = MAX(widest, width_of(cell));
        table->where_width = MAX(table->where_width, width_of(where));
        table->step_width = MAX(table->step_width, strcspn(label, "."));
        part_width = MAX(part_width, strlen(label) - strcspn(label, "."));
    }
    table->number_width = table->step_width + part_width;
    for (guint i = 0; i < table->columns->len; i++)
        map_insert(&table->column_of, g_array_index(table->columns, uint32_t, i))->number = i;
    int room = (int)table->size.columns - SOURCE_WIDTH_MIN - (int)widest - 16;
    int gaps = MAX((int)table->columns->len - 1, 1);
    table->column_width =
        CLAMP(MIN(room / gaps, (int)widest + 2), COLUMN_WIDTH_MIN, COLUMN_WIDTH_MAX);
    for (guint i = 0; i < table->rows->len; i++) {
        const struct story_step *step = step_in_row(table, i);
        g_autofree char *cell = step ? cell_of(table->story, step) : NULL;
        if (cell)
            table->width = MAX(table->width, left_of(table, step->thread) + width_of(cell));
    }
}

static void print_heading(const struct table_of_steps *table, bool functions) {
    size_t start = table->out->len;
    g_string_append_printf(table->out, "  %*s  ", table->number_width, "");
    bool any = false;
    for (guint i = 0; i < table->columns->len; i++) {
        uint32_t id = g_array_index(table->columns, uint32_t, i);
        const struct story_thread *thread = story_thread(table->story, id);
        g_autofree char *text =
            fitted(functions ? thread->function ?: "" : thread->label,
                   i + 1 < table->columns->len ? table->column_width - 1 : CELL_WIDTH_MAX);
        int room = (int)(i + 1 < table->columns->len ? table->column_width
                                                     : table->width + 2 - i * table->column_width);
        any |= *text;
        put(table, functions ? "2" : style_of(table, id, true), text);
        g_string_append_printf(table->out, "%*s",
                               MAX(i + 1 == table->columns->len, room - (int)width_of(text)), "");
    }
    if (table->file && !functions) {
        g_autofree char *file = inert_text(table->file, table->file_length - 1);
        put(table, "2", file);
    }
    end_row(table);
    if (!any)
        g_string_truncate(table->out, start);
}

void story_print_steps(GString *out, const struct story *story, struct page_size size) {
    g_autoptr(GArray) rows = story_rows(story, size.folds ? ROWS_MAX : 0);
    g_autoptr(GArray) columns = threads_of_rows(rows);
    struct table_of_steps table = {story, size, out, rows, .columns = columns};
    find_common_file(&table);
    lay_out(&table);
    print_heading(&table, false);
    print_heading(&table, true);
    const struct story_step *above = NULL;
    for (guint i = 0; i < rows->len; i++) {
        const struct row *row = &g_array_index(rows, struct row, i);
        if (row->step)
            print_step(&table, row->step, above);
        else
            print_gap(&table, row);
        above = row->step ?: above;
    }
    table_clear(&table.column_of);
}

void print_paragraph(GString *out, const char *lead, const char *text, struct page_size size) {
    enum { READABLE_WIDTH = 100 };
    g_autofree char *inert = inert_text(text, strlen(text));
    g_auto(GStrv) words = g_strsplit(inert, " ", -1);
    if (lead)
        g_string_append_printf(out, size.coloured ? "\033[1m%s:\033[0m" : "%s:", lead);
    unsigned used = lead ? width_of(lead) + 1 : 0;
    for (char **word = words; *word; word++) {
        bool wraps = used + 1 + width_of(*word) > MIN(size.columns, READABLE_WIDTH);
        g_string_append_printf(out, "%s%s", !used ? "" : wraps ? "\n" : " ", *word);
        used = (wraps || !used ? 0 : used + 1) + width_of(*word);
    }
    g_string_append_c(out, '\n');
}
