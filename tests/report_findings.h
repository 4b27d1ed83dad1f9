/* report_findings.h: makes an analysis by hand, from real instructions, and reads its report. */
#ifndef TESTS_REPORT_FINDINGS_H
#define TESTS_REPORT_FINDINGS_H

#include <jansson.h>

#include "report/report.h"
#include "report_library.h"

static struct analysis analysis;
static const struct thread_info main_thread = {.process = 1};
static struct thread_info worker = {
    .process = 1, .id = 1, .name = "worker", .creator = &main_thread};

static inline void start_analysis(void) {
    enter_scratch();
    analysis = (struct analysis){.findings = g_ptr_array_new(),
                                 .unobserved = g_ptr_array_new(),
                                 .end = END_EXIT,
                                 .threads = 2,
                                 .processes = 1};
}

static inline const struct frame *frame_at(struct place place, const struct frame *caller) {
    return g_memdup2(&(struct frame){place, caller}, sizeof(struct frame));
}

static inline const struct frame *frame_in(const struct library *library, const char *function,
                                           const struct frame *caller) {
    return frame_at(library_place(library, library_symbol(library, function)), caller);
}

static inline struct finding *add_finding(enum finding_kind kind, const char *cause) {
    struct finding *finding = g_new(struct finding, 1);
    *finding = (struct finding){.kind = kind,
                                .cause = cause,
                                .events = g_array_new(FALSE, TRUE, sizeof(struct finding_event)),
                                .count = 1};
    g_ptr_array_add(analysis.findings, finding);
    return finding;
}

static inline struct finding_event *event_at(struct finding *finding, unsigned index) {
    return &g_array_index(finding->events, struct finding_event, index);
}

static inline struct finding_event *add_event(struct finding *finding,
                                              const struct thread_info *thread, const char *action,
                                              const struct frame *stack) {
    struct finding_event event = {.thread = thread, .action = action, .stack = stack};
    g_array_append_val(finding->events, event);
    return event_at(finding, finding->events->len - 1);
}

/* Between the last accesses that the two functions make to the location. */
static inline struct finding *add_race(const struct library *library, const char *first,
                                       const char *second, const char *global, unsigned offset) {
    struct finding *race = add_finding(FINDING_DATA_RACE, NULL);
    race->location = library_location(library, global, offset);
    for (int i = 0; i < 2; i++) {
        struct touch touch = library_touch(library, i ? second : first, &race->location);
        add_event(race, i ? &main_thread : &worker, touch.flags & ACCESS_WRITE ? "write" : "read",
                  frame_at(touch.place, NULL))
            ->access = touch.flags;
    }
    return race;
}

static inline char *written(const struct report_options *options, enum report_format format) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    struct report *report =
        report_build(&analysis, options ? options : &(struct report_options){0});
    cr_assert(report_write(report, format, out, NULL));
    report_free(report);
    fclose(out);
    return text;
}

static inline unsigned error_count(struct report_options options) {
    struct report *report = report_build(&analysis, &options);
    unsigned count = report_error_count(report);
    report_free(report);
    return count;
}

/* The value at a path such as "findings/0/id", as text; "absent" if there is none. */
static inline const char *value_at(const char *document, const char *path) {
    json_t *value = json_loads(document, 0, NULL);
    cr_assert(value, "not JSON: %s", document);
    g_auto(GStrv) steps = g_strsplit(path, "/", -1);
    for (char **step = steps; *step; step++)
        value = json_is_array(value) ? json_array_get(value, strtoul(*step, NULL, 10))
                                     : json_object_get(value, *step);
    if (!value)
        return "absent";
    return json_is_string(value) ? json_string_value(value) : json_dumps(value, JSON_ENCODE_ANY);
}

static inline const char *reported(const char *path) {
    g_autofree char *document = written(NULL, REPORT_JSON);
    return value_at(document, path);
}

static inline void expect_value(const char *document, const char *path, const char *expected) {
    const char *found = value_at(document, path);
    cr_expect_str_eq(found, expected, "%s is %s, not %s", path, found, expected);
}

static inline void expect_text(const char *text, const char *part) {
    cr_expect(strstr(text, part), "no \"%s\" in:\n%s", part, text);
}

#endif
