/* view.c: what lab.js reads. Invariant: the only files read are those that the program's own debug
 * information names for its steps. */
#include "lab/view.h"

#include <inttypes.h>
#include <unistd.h>

#include "explain/cause.h"

enum { FILES_MAX = 24, LINES_MAX = 20000, OUTPUT_MAX = 4000 };

struct standings standings_new(void) {
    return (struct standings){
        json_array(), json_array(),
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL)};
}

void standings_clear(struct standings *standings) {
    json_decref(standings->lists);
    json_decref(standings->indexes);
    g_hash_table_unref(standings->known);
}

void standings_note(struct standings *standings, const struct stop *stop) {
    uint32_t(*rows)[3] = g_malloc_n(stop->count, sizeof *rows);
    for (unsigned i = 0; i < stop->count; i++) {
        rows[i][0] = stop->threads[i].id;
        rows[i][1] = stop->threads[i].wakes;
        rows[i][2] = stop->threads[i].choices;
    }
    g_autoptr(GBytes) key = g_bytes_new_take(rows, stop->count * sizeof *rows);
    size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(standings->known, key));
    if (!number) {
        json_t *list = json_array();
        for (unsigned i = 0; i < stop->count; i++)
            json_array_append_new(list, json_pack("[iii]", rows[i][0], rows[i][1], rows[i][2]));
        json_array_append_new(standings->lists, list);
        number = json_array_size(standings->lists);
        g_hash_table_insert(standings->known, g_bytes_ref(key), GSIZE_TO_POINTER(number));
    }
    json_array_append_new(standings->indexes, json_integer((json_int_t)number - 1));
}

struct files {
    struct symbols *symbols;
    GPtrArray *paths;
    json_t *json;
};

/* -1 if its source cannot be shown. */
static int file_number(struct files *files, const struct symbol_frame *frame) {
    guint index;
    if (!frame || !frame->file || frame->library || frame->line > LINES_MAX)
        return -1;
    if (g_ptr_array_find_with_equal_func(files->paths, frame->file, g_str_equal, &index))
        return (int)index;
    const GPtrArray *lines = symbols_source_lines(files->symbols, frame->file);
    if (!lines || files->paths->len == FILES_MAX)
        return -1;
    json_t *texts = json_array();
    for (guint i = 0; i < MIN(lines->len, LINES_MAX); i++)
        json_array_append_new(texts, json_text(lines->pdata[i]));
    json_array_append_new(files->json,
                          json_pack("{so so}", "path", json_text(frame->file), "lines", texts));
    g_ptr_array_add(files->paths, (void *)frame->file);
    return (int)files->paths->len - 1;
}

static json_t *optional_text(const char *text) {
    return text && *text ? json_text(text) : NULL;
}

static json_t *address_json(bool wanted, uint64_t address) {
    return wanted ? json_sprintf("0x%" PRIx64, address) : NULL;
}

static json_t *step_json(const struct story *story, const struct story_step *step,
                         struct files *files) {
    const struct symbol_frame *frame = step_frame(step);
    struct story_step ahead = *step;
    ahead.number = 0;
    ahead.wake = WAKE_PROCEED;
    g_autofree char *text = step_text(story, step), *intent = step_text(story, &ahead);
    return json_pack("{si ss si si so so so si si so* so* so* so* so* so* so*}", "thread",
                     step->thread, "kind", step_kind_name(step->kind), "wake", step->wake, "flags",
                     step->flags, "text", json_text(text), "intent", json_text(intent), "where",
                     json_text(step->where), "file", file_number(files, frame), "line",
                     frame ? frame->line : 0, "name", optional_text(step->name), "object",
                     address_json(step->name && *step->name, step->object), "mutex",
                     address_json(step->kind == STEP_WAIT, step->detail), "before",
                     optional_text(step_is_stale(step) ? NULL : step->value_text), "after",
                     optional_text(step->after_text), "key", step->is_key ? json_true() : NULL,
                     "minor", step->is_minor ? json_true() : NULL);
}

static json_t *threads_json(const struct story *story) {
    json_t *threads = json_object();
    GHashTableIter each;
    g_hash_table_iter_init(&each, story->threads);
    for (void *id, *thread; g_hash_table_iter_next(&each, &id, &thread);) {
        g_autofree char *key = g_strdup_printf("%u", GPOINTER_TO_UINT(id));
        json_object_set_new(threads, key, json_text(((struct story_thread *)thread)->label));
    }
    return threads;
}

static json_t *output_json(struct session *session) {
    g_autoptr(GString) tails = g_string_new(NULL);
    for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        g_autoptr(GBytes) output = session_output(session, descriptor);
        size_t size;
        const char *bytes = g_bytes_get_data(output, &size);
        if (size)
            g_string_append_len(tails, bytes + size - MIN(size, OUTPUT_MAX), MIN(size, OUTPUT_MAX));
    }
    g_autofree char *valid = g_utf8_make_valid(tails->str, (gssize)tails->len);
    return json_string(valid);
}

json_t *view_of_run(struct story *story, const struct standings *standings,
                    const struct report *findings, struct session *session) {
    struct cause cause = cause_find(story, findings);
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    struct files files = {story->describer.report->symbols, paths, json_array()};
    json_t *steps = json_array();
    for (guint i = 0; i < story->steps->len; i++)
        json_array_append_new(steps, step_json(story, story_step(story, i), &files));
    json_t *view =
        json_pack("{so si sO sO so so so so sb sb so so so}", "steps", steps, "taken", story->taken,
                  "lists", standings->lists, "standings", standings->indexes, "threads",
                  threads_json(story), "files", files.json, "output", output_json(session),
                  "report", report_as_page_data(findings), "failed", cause.failed, "cut",
                  story->outcome.end == SCHEDULE_STOPPED, "ending", json_text(cause.ending),
                  "title", json_text(cause.title), "cause", json_text(cause.text->str));
    cause_clear(&cause);
    return view;
}

json_t *view_of_schedule(const struct schedule *schedule) {
    g_autofree char *text = schedule_text(schedule);
    return json_pack("{so}", "schedule", json_text(text));
}
