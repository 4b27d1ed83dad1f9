/* Ordering bugs that are not data races: request order, and check-then-act. */
#include "../preload/runtime/siphash.h"
#include "support/programs.h"

static json_t *request_of(const json_t *finding, size_t index) {
    return json_object_get(json_array_get(json_object_get(finding, "events"), index), "request");
}

static json_int_t number(const json_t *object, const char *name) {
    return json_integer_value(json_object_get(object, name));
}

static struct result recorded(const char *program) {
    assert_status(unravel("record", "-o", "trace", program), 0);
    return unravel_json("analyze", "trace");
}

Test(requests, an_old_answer_overwrites_the_new_one_at_the_sync_level) {
    struct result result = recorded(compile("samples/stale_search.c", "-O2"));
    assert_status(result, 66);
    json_t *finding = first_finding(result.report, "stale-write", "error");
    cr_assert(finding_has_function(finding, "await_answer"));
    json_t *newer = request_of(finding, 0), *older = request_of(finding, 1);
    cr_assert_str_eq(json_string_value(json_object_get(older, "key")), "search");
    cr_assert(number(older, "sequence") == 1 && number(newer, "sequence") == 2);
    cr_assert(json_is_true(json_object_get(older, "won")));
    cr_assert(json_is_false(json_object_get(newer, "won")));
    cr_assert_lt(number(older, "began_ns"), number(newer, "began_ns"));
    cr_assert_gt(number(older, "at_ns"), number(newer, "at_ns"));
}

Test(requests, an_answer_that_is_dropped_is_only_a_note) {
    struct result result = recorded(compile("samples/stale_search_fixed.c", "-O2"));
    assert_status(result, 0);
    cr_assert_eq(count_findings(result.report, "superseded", "note"), 1);
}

static const char *first_mutation(const char *program) {
    struct result result = recorded(program);
    cr_assert_eq(number(first_finding(result.report, "duplicate", "error"), "count"), 2);
    const char *dump = unravel("dump", "trace").out;
    cr_assert(!strstr(dump, "teapot") && !strstr(report_text(result.report), "4242"));
    return g_strndup(strstr(strstr(dump, " mutation "), "arg="), 20);
}

Test(requests, a_double_submit_is_found_by_a_hash_that_differs_between_runs) {
    const char *program = compile("samples/double_submit.c", "-O2");
    cr_assert_str_neq(first_mutation(program), first_mutation(program));
    assert_status(recorded(compile("samples/double_submit_fixed.c", "-O2")), 0);
}

static struct result marks(const char *statements) {
    return recorded(
        compile_text("marks.c",
                     g_strdup_printf("#include <unistd.h>\n#include <unravel/annotate.h>\n"
                                     "#define BEGIN(name, key) "
                                     "struct unravel_request name = unravel_request_begin(key)\n"
                                     "int x, y;\nint main(void) {\n%s\nreturn 0;\n}\n",
                                     statements),
                     ""));
}

Test(requests, other_keys_fields_payloads_and_windows_do_not_collide) {
    struct result result = marks("BEGIN(a, \"a\"); BEGIN(b, \"b\"); BEGIN(c, \"b\");"
                                 "unravel_request_write(b, &x); unravel_request_write(c, &x);"
                                 "unravel_request_write(c, &y); unravel_request_write(a, &y);"
                                 "unravel_request_response(a); unravel_request_response(c);"
                                 "unravel_mutation(\"a\", \"1\", 1, -1);"
                                 "unravel_mutation(\"b\", \"1\", 1, -1);"
                                 "unravel_mutation(\"a\", \"2\", 1, -1);"
                                 "unravel_user_action(0); unravel_mutation(\"a\", \"1\", 1, -1);"
                                 "usleep(3000); unravel_mutation(\"a\", \"1\", 1, 1);");
    cr_assert_eq(count_findings(result.report, NULL, NULL), 0, "%s", report_text(result.report));
}

Test(requests, an_action_under_another_key_excuses_nothing) {
    assert_status(marks("unravel_mutation(0, 0, 0, -1); unravel_user_action(\"other\");"
                        "unravel_mutation(0, 0, 0, -1);"),
                  66);
}

Test(requests, a_forgotten_request_makes_the_report_incomplete) {
    struct result result = marks("BEGIN(old, \"a\");"
                                 "for (int i = 0; i < 300000; i++) unravel_request_begin(\"a\");"
                                 "unravel_request_response(old);");
    cr_assert(!report_is_complete(result.report));
}

Test(requests, the_hash_gives_its_published_value) {
    const uint8_t input[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14};
    cr_assert_eq(siphash(0x0706050403020100, 0x0f0e0d0c0b0a0908, input, sizeof input),
                 0xa129ca6149be45e5);
}

Test(atomicity, one_passing_run_points_at_the_check_and_the_act) {
    for (const char *const *level = WORDS("-O0 -DNDEBUG", "-O2 -DNDEBUG"); *level; level++) {
        struct result result = monitor(compile("samples/last_seat.c", *level));
        assert_status(result, 0);
        json_t *note = first_finding(result.report, "atomicity", "note");
        cr_assert(note, "%s", report_text(result.report));
        cr_assert(finding_has_function(note, "seat_is_free"));
        cr_assert(finding_has_function(note, "sell_seat"));
    }
}

static size_t notes_on(const char *program) {
    return count_findings(monitor(program).report, "atomicity", NULL);
}

Test(atomicity, one_critical_section_or_a_wait_draws_no_note) {
    cr_assert_eq(notes_on(compile("samples/last_seat_fixed.c", "-O0")), 0);
    cr_assert_eq(notes_on(compile("tests/programs/pitfalls/condvar_mailbox.c", "-O0")), 0);
}

static struct result withdrawals(const char *act, const char *level) {
    return monitor(compile_text(
        "till.c",
        g_strdup_printf("#include <pthread.h>\nstruct till { pthread_mutex_t lock; int cash; };\n"
                        "void *pay(void *argument) { struct till *till = argument;\n"
                        "  pthread_mutex_lock(&till->lock);\n  int seen = till->cash;\n"
                        "  pthread_mutex_unlock(&till->lock); pthread_mutex_lock(&till->lock);\n"
                        "  %s\n  pthread_mutex_unlock(&till->lock); return (void *)(long)seen; }\n"
                        "int main(void) { struct till till = {.cash = 9}; pthread_t t;\n"
                        "  pthread_create(&t, 0, pay, &till); pay(&till); pthread_join(t, 0); }\n",
                        act),
        level));
}

Test(atomicity, a_second_check_draws_no_note) {
    for (const char *const *level = WORDS("-O0", "-O2"); *level; level++) {
        cr_expect_eq(count_findings(withdrawals("if (till->cash) till->cash--;", *level).report,
                                    "atomicity", NULL),
                     0, "%s", *level);
        const char *text = report_text(withdrawals("if (seen) till->cash--;", *level).report);
        cr_expect(strstr(text, "atomicity violation on till.cash"), "%s", text);
    }
}

Test(atomicity, threads_that_cannot_overlap_draw_no_note) {
    GString *text = g_string_new(read_file(source_path("samples/last_seat.c"), NULL));
    cr_assert(g_string_replace(text, "pthread_join(first, NULL);", "", 1));
    cr_assert(g_string_replace(text, "pthread_create(&second",
                               "pthread_join(first, NULL); pthread_create(&second", 1));
    cr_assert_eq(notes_on(compile_text("in_turn.c", text->str, "-O0")), 0);
}
