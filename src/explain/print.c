/* print.c: shows the key steps, and as many of their neighbours as fit one screen.
 * Invariant: each step is either shown or counted in a fold, and each change of column is marked.
 */
#include "explain/print.h"

#include <inttypes.h>

#include "base/inert.h"

enum {
    ROWS_MAX = 26,
    REACH_MAX = 24,
    FAR = 255,
    STRUCTURE_COST = 3, /* starts, ends, creations and joins say least */
    ALL_THREADS_MAX = 4,
    SOURCE_WIDTH_MIN = 44,
    COLUMN_WIDTH_MIN = 10,
    COLUMN_WIDTH_MAX = 24,
    CELL_WIDTH_MAX = 48
};

struct table_of_steps {
    const struct story *story;
    struct page_size size;
    uint8_t *distances; /* from a key step of the same thread */
    unsigned reach;
    GArray *columns; /* thread ids */
    struct table column_of;
    unsigned number_width, column_width, width, where_width;
    const char *file;   /* a position in the one file that all shown steps lie in, or NULL */
    size_t file_length; /* of its name and the colon, which rows leave out */
    GString *out;       /* NULL: only count rows */
    unsigned rows;
};

static void spread_distances(struct table_of_steps *table, bool backwards) {
    const struct story *story = table->story;
    struct table nearest = {0};
    for (guint n = 0; n < story->steps->len; n++) {
        guint i = backwards ? story->steps->len - 1 - n : n;
        const struct story_step *step = story_step(story, i);
        struct map_entry *entry = map_insert(&nearest, step->thread); /* FAR less the distance */
        entry->number = step->is_key ? FAR : entry->number - (entry->number > 0);
        unsigned distance = FAR - entry->number;
        if (!step->is_key && (step->kind <= STEP_JOIN || step->kind == STEP_SYSCALL))
            distance += STRUCTURE_COST;
        if (step->is_key || step->number)
            table->distances[i] = MIN(table->distances[i], distance);
    }
    table_clear(&nearest);
}

static void measure_distances(struct table_of_steps *table) {
    const struct story *story = table->story;
    bool has_cause = false;
    memset(table->distances, FAR, story->steps->len);
    for (guint i = 0; i < story->steps->len; i++)
        has_cause |= story_step(story, i)->is_key && story_step(story, i)->kind > STEP_CRASH;
    spread_distances(table, false);
    spread_distances(table, true);
    bool shows_everyone = !has_cause || g_hash_table_size(story->threads) <= ALL_THREADS_MAX;
    for (guint i = 0; i < story->taken; i++) {
        if (!has_cause)
            table->distances[i] = MIN(story->taken - 1 - i, FAR);
        if (shows_everyone && story->taken < ROWS_MAX)
            table->distances[i] = MIN(table->distances[i], REACH_MAX);
        if (!table->size.folds)
            table->distances[i] = 0;
    }
}

static bool is_shown(const struct table_of_steps *table, guint index) {
    return table->distances[index] <= table->reach;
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
    g_autofree char *text = step_text(story, step);
    g_autofree char *cell =
        step->number ? g_strdup(text)
        : story->outcome.end != SCHEDULE_DEADLOCK && story->source == STORY_REPLAY
            ? g_strconcat("yet to ", text, NULL)
        : step->kind == STEP_WAKE ? g_strconcat("stuck on ", step->name, NULL)
                                  : g_strconcat("stuck: ", text, NULL);
    return fitted(cell, CELL_WIDTH_MAX);
}

static void print_step(struct table_of_steps *table, const struct story_step *step,
                       const struct story_step *above) {
    table->rows++;
    if (!table->out)
        return;
    g_autofree char *number = step->number ? g_strdup_printf("%" PRIu64, step->number) : NULL;
    g_string_append_printf(table->out, "%c %*s  ", step->is_key ? '*' : ' ', table->number_width,
                           number ?: "-");
    g_autofree char *cell = cell_of(table->story, step);
    unsigned left = left_of(table, step->thread);
    put_lanes(table, 0, left);
    put(table, style_of(table, step->thread, step->is_key), cell);
    put_lanes(table, left + width_of(cell), table->width + 2);
    if (!above || above->thread != step->thread || !g_str_equal(above->where, step->where)) {
        g_autofree char *where =
            fitted(step->where + (*step->where ? table->file_length : 0), CELL_WIDTH_MAX);
        unsigned used = table->number_width + table->width + table->where_width + 8;
        g_autofree char *source =
            fitted(step_source(step), MAX(table->size.columns, used + 20) - used);
        put(table, "2", where);
        g_string_append_printf(table->out, "%*s%s", (int)(table->where_width + 2 - width_of(where)),
                               "", source);
    }
    end_row(table);
}

/* One row for what lies between two shown steps: a change of column, folded steps, or both. */
static void print_gap(struct table_of_steps *table, const struct story_step *from,
                      const struct story_step *to, uint64_t folded, bool preempted) {
    bool switches = from && to && from->thread != to->thread;
    if (!switches && !folded)
        return;
    table->rows++;
    if (!table->out)
        return;
    g_string_append_printf(table->out, "  %*s  ", table->number_width, "");
    unsigned start = switches ? left_of(table, from->thread) : 0;
    unsigned end = switches ? left_of(table, to->thread) : 0;
    put_lanes(table, 0, MIN(start, end));
    g_autoptr(GString) arrow = g_string_new(!switches ? "┆" : start < end ? "╰" : "╭");
    for (unsigned at = MIN(start, end) + 1; at < MAX(start, end); at++)
        g_string_append(arrow, "─");
    g_string_append(arrow, !switches ? "" : start < end ? "╮" : "╯");
    put(table, preempted ? "1;31" : "2", arrow->str);
    if (preempted)
        put(table, "1;31", folded ? " preempted;" : " preempted");
    g_autofree char *note =
        g_strdup_printf(" %" PRIu64 " step%s folded", folded, folded == 1 ? "" : "s");
    put(table, "2", folded ? note : "");
    end_row(table);
}

static void print_rows(struct table_of_steps *table) {
    const struct story *story = table->story;
    const struct story_step *above = NULL;
    bool preempted = false, left = false;
    uint64_t number = 0;
    table->rows = 0;
    for (guint i = 0; i < story->steps->len; i++) {
        const struct story_step *step = story_step(story, i);
        if (is_shown(table, i)) {
            uint64_t next = step->number ?: story->length + 1;
            print_gap(table, above, step->number ? step : NULL, next - MIN(number + 1, next),
                      preempted && step->number && above->thread != step->thread);
            print_step(table, step, above);
            above = step;
            number = next;
            left = false;
        }
        left |= above && step->thread != above->thread;
        preempted = left ? preempted : above && step->preempted;
    }
    print_gap(table, NULL, NULL, story->length - MIN(number, story->length), false);
}

static int ascending(const void *left, const void *right) {
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static void find_common_file(struct table_of_steps *table) {
    for (guint i = 0; i < table->story->steps->len; i++) {
        const char *where = story_step(table->story, i)->where, *colon = strrchr(where, ':');
        if (!is_shown(table, i) || !*where)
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
    const struct story *story = table->story;
    unsigned widest = 0;
    for (guint i = 0; i < story->steps->len; i++) {
        const struct story_step *step = story_step(story, i);
        if (!is_shown(table, i))
            continue;
        if (!map_insert(&table->column_of, step->thread)->number++)
            g_array_append_val(table->columns, step->thread);
        g_autofree char *cell = cell_of(story, step),
                        *where = fitted(step->where + (*step->where ? table->file_length : 0),
                                        CELL_WIDTH_MAX);
        widest = MAX(widest, width_of(cell));
        table->where_width = MAX(table->where_width, width_of(where));
    }
    g_array_sort(table->columns, ascending);
    for (guint i = 0; i < table->columns->len; i++)
        map_find(&table->column_of, g_array_index(table->columns, uint32_t, i))->number = i;
    table->number_width = snprintf(NULL, 0, "%" PRIu64, story->length);
    int room = (int)table->size.columns - SOURCE_WIDTH_MIN - (int)widest - 16;
    int gaps = MAX((int)table->columns->len - 1, 1);
    table->column_width =
        CLAMP(MIN(room / gaps, (int)widest + 2), COLUMN_WIDTH_MIN, COLUMN_WIDTH_MAX);
    for (guint i = 0; i < story->steps->len; i++) {
        g_autofree char *cell = is_shown(table, i) ? cell_of(story, story_step(story, i)) : NULL;
        if (cell)
            table->width =
                MAX(table->width, left_of(table, story_step(story, i)->thread) + width_of(cell));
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
    g_autofree uint8_t *distances = g_malloc(story->steps->len + 1);
    g_autoptr(GArray) columns = g_array_new(false, false, sizeof(uint32_t));
    struct table_of_steps table = {story, size, distances, .columns = columns};
    measure_distances(&table);
    do {
        table.reach++;
        print_rows(&table);
    } while (table.reach <= REACH_MAX && table.rows <= ROWS_MAX);
    table.reach--;
    find_common_file(&table);
    lay_out(&table);
    table.out = out;
    print_heading(&table, false);
    print_heading(&table, true);
    print_rows(&table);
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
