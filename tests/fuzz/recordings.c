/* recordings.c: traces and schedules, through every command that reads them with no program. */
#include "explain/print.h"
#include "export/export.h"
#include "export/timeline.h"
#include "fuzz/fuzz.h"
#include "replay/script.h"
#include "report/writers.h"
#include "trace/describe.h"

/* A few bytes can stand for millions of events, which would only slow the search. */
enum { EVENTS_MAX = 10000 };

static const char *const NO_FOLDERS[] = {NULL};

static void explain(struct story *story) {
    struct report *report =
        report_build(analyzer_conclude(story->analyzer), &(struct report_options){0});
    struct cause cause = cause_find(story, report);
    struct page_size size = {.columns = 80, .folds = true};
    g_autoptr(GString) out = g_string_new(NULL);
    story_print_steps(out, story, size);
    print_paragraph(out, NULL, cause.ending, size);
    print_paragraph(out, cause.title, cause.text->str, size);
    assert_inert(out->str);
    cause_clear(&cause);
    report_free(report);
}

static void describe(void *context, const struct event *events, size_t count) {
    size_t *total = context;
    g_autoptr(GString) out = g_string_new(NULL);
    for (size_t i = 0; i < count && ++*total <= EVENTS_MAX; i++)
        event_describe(out, &events[i]);
    assert_inert(out->str);
}

static void analyze(const char *path) {
    struct analyzer *analyzer = analyzer_new();
    struct timeline *timeline = timeline_new(analyzer);
    struct trace_summary summary;
    analyzer_predict(analyzer);
    trace_read(path, analyzer_sink(analyzer), &summary, NULL);
    struct report *report =
        report_build(analyzer_conclude(analyzer), &(struct report_options){.timeline = timeline});
    g_assert(summary.whole || report->unobserved->len > 0);
    g_autofree char *text = report_as_text(report, false);
    assert_inert(text);
    json_t *forms[] = {report_as_page_data(report), report_as_sarif(report),
                       timeline_as_json(timeline, report)};
    g_assert(json_array_size(json_object_get(forms[0], "findings")) == report->findings->len);
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        g_assert(forms[i]);
        json_decref(forms[i]);
    }
    report_free(report);
    timeline_free(timeline);
    analyzer_free(analyzer);
}

void fuzz_trace(const char *path) {
    struct trace_summary summary;
    size_t events = 0;
    if (!trace_read(path, (struct event_sink){describe, &events}, &summary, NULL) ||
        events > EVENTS_MAX)
        return;
    analyze(path);
    script_free(script_load(path, NULL, NULL));

    FILE *nowhere = fopen("/dev/null", "we");
    export_perfetto(path, NO_FOLDERS, nowhere, &summary, NULL);
    export_std(path, nowhere, &summary, NULL);
    fclose(nowhere);

    struct report *names = report_blank(NO_FOLDERS);
    struct story *story = story_new(STORY_TRACE, names);
    if (story_of_trace(story, path, &summary, NULL))
        explain(story);
    story_free(story);
    report_free(names);
}

void fuzz_schedule(const char *path) {
    g_autoptr(GError) error = NULL;
    schedule_is_file(path);
    struct schedule *schedule = schedule_load(path, &error);
    if (!schedule)
        return;
    struct report *names = report_blank(NO_FOLDERS);
    struct story *story = story_new(STORY_SCHEDULE, names);
    story_of_schedule(story, schedule);
    explain(story);
    story_free(story);
    report_free(names);

    /* What is saved reads back the same. */
    g_autofree char *text = schedule_text(schedule);
    assert_inert(text);
    struct schedule *again = schedule_load(file_of(text, strlen(text)), &error);
    g_assert_no_error(error);
    g_autofree char *text_again = schedule_text(again);
    g_assert_cmpstr(text, ==, text_again);
    schedule_free(again);
    schedule_free(schedule);
}
