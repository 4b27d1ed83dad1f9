/* page.c: what report.js reads of a failing run. */
#include "explain/page.h"

#include "explain/cause.h"
#include "explain/fold.h"
#include "explain/replayed.h"
#include "export/timeline.h"
#include "report/writers.h"

enum { ROWS_MAX = 40 };

static json_t *row_json(const struct story *story, const struct row *row) {
    const struct story_step *step = row->step;
    g_autofree char *folded = fold_text(row);
    if (!step)
        return json_pack("{ss? ss}", "reason", row->reason, "folded", folded);
    g_autofree char *label = step_label_text(step), *text = row_text(story, step);
    return json_pack("{ss si so so so sb}", "label", label, "thread", step->thread, "text",
                     json_text(text), "where", json_text(step->where), "source",
                     json_text(step_source(step)), "key", step->is_key);
}

static json_t *story_json(struct story *story, const struct report *findings) {
    struct cause cause = cause_find(story, findings);
    g_autoptr(GArray) rows = story_rows(story, ROWS_MAX);
    g_autoptr(GArray) ids = threads_of_rows(rows);
    json_t *steps = json_array(), *threads = json_array();
    for (guint i = 0; i < rows->len; i++)
        json_array_append_new(steps, row_json(story, &g_array_index(rows, struct row, i)));
    for (const uint32_t *id = (uint32_t *)ids->data; id < (uint32_t *)ids->data + ids->len; id++)
        json_array_append_new(threads,
                              json_pack("[io]", *id, json_text(story_thread(story, *id)->label)));
    json_t *json = json_pack("{so so so so so}", "rows", steps, "threads", threads, "ending",
                             json_text(cause.ending), "title", json_text(cause.title), "cause",
                             json_text(cause.text->str));
    cause_clear(&cause);
    return json;
}

bool report_show_run(struct report *report, struct session *session,
                     const struct schedule *schedule, const char *const *symbol_folders,
                     GError **error) {
    struct story *story = story_new(STORY_REPLAY, report);
    struct analyzer *analyzer = analyzer_new();
    struct timeline *timeline = timeline_new(analyzer);
    g_autoptr(GArray) watched = sites_worth_watching(session, schedule);
    bool told = story_of_replay(story, session, schedule, watched, analyzer_sink(analyzer), error);
    if (told) {
        struct report *own =
            report_build(analyzer_conclude(analyzer),
                         &(struct report_options){.symbol_folders = symbol_folders});
        report->run = json_pack("{so so}", "story", story_json(story, own), "timeline",
                                timeline_as_json(timeline, own));
        report_free(own);
    }
    timeline_free(timeline);
    analyzer_free(analyzer);
    story_free(story);
    return told;
}
