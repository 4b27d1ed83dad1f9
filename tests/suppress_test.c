/* Suppression files and baselines. */
#include "report_findings.h"

static struct library *library;

/* The earlier stack is inner, outer, twice, plain_macro; the later one is plain_read alone. */
static void start_with_a_race(void) {
    start_analysis();
    library = library_build("gcc -g -O2", PROGRAMS "/shapes.c", "libshapes.so");
    struct finding_event *event = event_at(add_race(library, "outer", "plain_read", "count", 0), 0);
    event->stack = frame_at(event->stack->place,
                            frame_in(library, "twice", frame_in(library, "plain_macro", NULL)));
}

TestSuite(suppress, .init = start_with_a_race);

static const char *problem;

/* The errors that are left, or -1 if the file is rejected. */
static int errors_with(const char *contents, gssize length) {
    cr_assert(g_file_set_contents_full("rules", contents, length, G_FILE_SET_CONTENTS_CONSISTENT,
                                       0600, NULL));
    GError *error = NULL;
    struct suppressions *suppressions = suppressions_new();
    bool loaded = suppressions_load(suppressions, "rules", &error);
    problem = error ? error->message : "";
    int errors =
        loaded ? (int)error_count((struct report_options){.suppressions = suppressions}) : -1;
    suppressions_free(suppressions);
    return errors;
}

static void expect_errors(const char *const *files, int expected) {
    for (; *files; files++)
        cr_expect_eq(errors_with(*files, -1), expected, "%s %s", *files, problem);
}

Test(suppress, matches_as_threadsanitizer_does) {
    expect_errors(WORDS("race:twice", "race:wic", "race:^twice$", "race:^t*e$", "race:*",
                        "race:shapes.c", "race:libshapes.so", "race:^count$", "race_top:inner",
                        "race_top:plain_read", "called_from_lib:libshapes.so"),
                  0);
    expect_errors(WORDS("", "race:^wice", "race:twic$", "race:Twice", "race:t?ice",
                        "race_top:twice", "race_top:^count$", "mutex:twice", "deadlock:*",
                        "thread:*", "signal:*", "called_from_lib:twice", "#race:twice"),
                  1);
}

Test(suppress, chains_of_frames) {
    expect_errors(WORDS("race:outer <- twice", "race:inner<-...<-plain_macro",
                        "race:inner <- ... <- outer", "race:inner <- * <- twice",
                        "race_top:inner <- outer"),
                  0);
    expect_errors(WORDS("race:twice <- outer", "race:inner <- twice", "race:plain_read <- outer",
                        "race_top:outer <- twice"),
                  1);
}

Test(suppress, one_caller_does_not_hide_another) {
    add_race(library, "outer", "plain_read", "count", 0);
    expect_errors(WORDS("race:outer <- twice"), 1);
}

Test(suppress, other_kinds_have_their_own_types) {
    static const enum finding_kind kinds[] = {FINDING_DEADLOCK, FINDING_LOCK_ORDER, FINDING_MISUSE,
                                              FINDING_THREAD_LEAK};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        add_event(add_finding(kinds[i], "cause"), &worker, "lock",
                  frame_in(library, "twice", NULL));
    expect_errors(WORDS("deadlock:twice"), 3);
    expect_errors(WORDS("mutex:twice", "thread:twice", "race:twice"), 4);
}

Test(suppress, by_id) {
    expect_errors(WORDS(g_strconcat("id:", reported("findings/0/id"), NULL)), 0);
    expect_errors(WORDS("id:000000000000"), 1);
}

Test(suppress, as_people_save_them) {
    expect_errors(WORDS("# why\r\n\r\nrace:twice\r\n", "\xef\xbb\xbfrace:twice",
                        "# a\rrace:twice\r", " \trace : ^twice$ \t", "race:twice  # known",
                        "Race:twice\u00a0", "# caf\xe9\nrace:twice"),
                  0);
    static const char little[] = "\xff\xfer\0a\0c\0e\0:\0t\0w\0\r\0\n\0";
    static const char big[] = "\xfe\xff\0r\0a\0c\0e\0:\0t\0w";
    cr_expect_eq(errors_with(little, sizeof little - 1), 0, "%s", problem);
    cr_expect_eq(errors_with(big, sizeof big - 1), 0, "%s", problem);
    cr_expect_eq(errors_with(big + 2, sizeof big - 3), -1);
}

Test(suppress, a_bad_line_is_named) {
    const char *const *lines =
        WORDS("twice", "rase:twice", "race:", "race:...", "race:a <-", "id:xyz", "{\033[2J");
    for (; *lines; lines++) {
        g_autofree char *file = g_strconcat("# fine\r\nrace:a\r\n", *lines, NULL);
        cr_expect_eq(errors_with(file, -1), -1);
        cr_expect(g_str_has_prefix(problem, "rules:3: ") && !strchr(problem, '\033'), "%s",
                  problem);
    }
}

Test(suppress, a_baseline_leaves_only_new_errors) {
    cr_assert(g_file_set_contents("before.json", written(NULL, REPORT_JSON), -1, NULL));
    struct baseline *baseline = baseline_load(WORDS("before.json"), NULL);
    struct report_options options = {.baseline = baseline};
    cr_expect_eq(error_count(options), 0);
    cr_expect_str_eq(written(&options, REPORT_TEXT),
                     "unravel: no new errors in 2 threads; 1 in the baseline.\n");
    expect_value(written(&options, REPORT_JSON), "findings/0/in_baseline", "true");
    add_race(library, "plain_write", "plain_read", "count", 0);
    cr_expect_eq(error_count(options), 1);
    baseline_free(baseline);
}

Test(suppress, a_baseline_must_be_a_report) {
    shell("echo '{\"findings\": [{}]}' >other.json; echo 'race:a' >text; mkdir empty");
    for (const char *const *path = WORDS("other.json", "text", "missing", "empty"); *path; path++) {
        g_autoptr(GError) error = NULL;
        cr_assert_null(baseline_load(WORDS(*path), &error));
        cr_expect(g_str_has_prefix(error->message, *path));
    }
}
