/* export_test.c: traces in other tools' formats. */
#include "support/programs.h"

static const char *trace_of(const char *source) {
    unravel("record", "--level=full", "-o", "trace", compile(source, "-O0"));
    return "trace";
}

static json_t *perfetto_events(const char *trace) {
    struct result result = unravel("export", "--format=perfetto", trace);
    assert_status(result, 0);
    cr_assert(g_str_is_ascii(result.out) && !strchr(result.out, '\033'));
    json_t *events = json_object_get(json_loads(result.out, 0, NULL), "traceEvents");
    cr_assert(events, "%s", result.out);
    return events;
}

static unsigned count_events(json_t *events, const char *phase, const char *name) {
    unsigned count = 0;
    for (size_t i = 0; i < json_array_size(events); i++) {
        json_t *event = json_array_get(events, i);
        count += g_str_equal(json_string_value(json_object_get(event, "ph")), phase) &&
                 g_str_equal(json_string_value(json_object_get(event, "name")), name);
    }
    return count;
}

Test(export, perfetto_pairs_holds_and_arrows) {
    json_t *events = perfetto_events(trace_of("samples/transfer_deadlock_fixed.c"));
    cr_expect_eq(count_events(events, "b", "hold mutex savings.lock"), 2);
    cr_expect_eq(count_events(events, "e", "hold mutex savings.lock"), 2);
    for (const char *const *arrow = WORDS("create", "join", "mutex savings.lock"); *arrow;
         arrow++) {
        cr_expect_eq(count_events(events, "s", *arrow), 1, "%s", *arrow);
        cr_expect_eq(count_events(events, "f", *arrow), 1, "%s", *arrow);
    }
    cr_expect_eq(count_events(events, "M", "thread_name"), 2);
}

Test(export, perfetto_marks_findings_and_keeps_names_inert) {
    json_t *events = perfetto_events(trace_of("tests/programs/markup.c"));
    cr_expect_geq(count_events(events, "i", "Data race"), 1);
    cr_expect(strstr(json_dumps(events, 0), "<img src=x>\\\"\\\\"));
}

Test(export, std_puts_each_access_inside_its_lock) {
    struct result result =
        unravel("export", "--format=std", trace_of("samples/stock_count_fixed.c"));
    assert_status(result, 0);
    cr_expect(g_regex_match_simple(
                  "\\A(T\\d\\|(r|w|acq|rel|fork|join)\\([TVLS][0-9a-f]+\\)\\|\\d+\\n)+\\z",
                  result.out, 0, 0),
              "%s", result.out);
    char *own_lines[3] = {"", "", ""};
    for (char **line = g_strsplit(result.out, "\n", -1); **line; line++)
        own_lines[(*line)[1] - '0'] = g_strconcat(own_lines[(*line)[1] - '0'], *line, " ", NULL);
    cr_expect(g_regex_match_simple("fork.T1.*fork.T2.*join.T1.*join.T2", own_lines[0], 0, 0));
    for (int thread = 1; thread <= 2; thread++)
        cr_expect(g_regex_match_simple("acq.L.*\\|w.V.*rel.L", own_lines[thread], 0, 0), "%s",
                  result.out);
}

Test(export, refuses_what_it_cannot_convert) {
    assert_status(unravel("export", "--format=xml", write_file("text", "hello")), 125);
    for (const char *const *format = WORDS("--format=std", "--format=perfetto"); *format;
         format++) {
        struct result result = unravel("export", *format, "text");
        assert_status(result, 125);
        cr_expect_str_empty(result.out);
    }
}
