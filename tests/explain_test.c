/* explain_test.c: the failures that explore finds, explained. */
#include "support/programs.h"

enum { SCREEN_ROWS = 40, SCREEN_COLUMNS = 120 };

static const char *explored(const char *program) {
    assert_status(unravel("explore", "--seed=1", "-o", "schedule", program), 66);
    return program;
}

/* As one line, so that wrapping does not matter. */
static const char *on_one_screen(struct result result) {
    assert_status(result, 0);
    cr_assert(g_utf8_validate(result.out, -1, NULL) && !strchr(result.out, '\033'));
    char **rows = g_strsplit(result.out, "\n", -1);
    cr_expect_leq(g_strv_length(rows), SCREEN_ROWS + 1, "%s", result.out);
    for (char **row = rows; *row; row++)
        cr_expect_leq(g_utf8_strlen(*row, -1), SCREEN_COLUMNS, "%s", result.out);
    return g_strjoinv(" ", rows);
}

static void expect_match(const char *text, const char *pattern) {
    cr_expect(g_regex_match_simple(pattern, text, 0, 0), "no /%s/ in: %s", pattern, text);
}

static void expect_cause(const char *program, const char *pattern) {
    expect_match(on_one_screen(unravel("explain", "schedule", "--", explored(program))), pattern);
}

#define SAMPLE(name, pattern)                                         \
    Test(explain, name) {                                             \
        expect_cause(compile("samples/" #name ".c", "-O0"), pattern); \
    }

SAMPLE(stock_count, "preempted.*Lost update: Both threads read stock = 10 before either wrote. "
                    "(ada stored 7, then ben stored 6 over it, so ada|"
                    "ben stored 6, then ada stored 7 over it, so ben)'s update was lost")
SAMPLE(last_seat, "Check, then act: Both threads read seats = 1 .* to 0 .* to -1")
SAMPLE(lazy_init, "Check, then act: Both threads read registry = NULL .*&heap1.*&heap2")
SAMPLE(lost_wakeup, "Lost wake-up: main read loaded = 0 .* set loaded to 1 .* signalled changed")
SAMPLE(transfer_deadlock, "main waits for current.lock, which thread 1 holds.* Thread 1 waits for "
                          "savings.lock, which main holds")
SAMPLE(pool_nested_wait, "Thread 2 waits on pool.finished in pool_wait .* called from lay_out")
SAMPLE(pool_starved, "Thread 1 waits on shutting_down in watch")
SAMPLE(channel_leak, "results.full = 1.* earlier wait on results.changed had timed out")

static const char *two_threads(const char *globals, const char *worker, const char *first,
                               const char *flags) {
    return compile_text(
        "case.c",
        g_strdup_printf("#include <assert.h>\n#include <pthread.h>\n"
                        "#include <stdatomic.h>\n#include <stdlib.h>\n%s\n"
                        "void *work(void *unused) {\n%s\nreturn unused; }\n"
                        "int main(void) { pthread_t t;\n"
                        "pthread_create(&t, 0, work, 0);\n%s\npthread_join(t, 0); }\n",
                        globals, worker, first),
        flags);
}

Test(explain, use_before_initialisation) {
    expect_cause(two_threads("int cell, *volatile out;", "*out = 1;", "out = &cell;", "-O0"),
                 "Use before initialisation: Thread 1 read out = .* main had yet to set it");
}

Test(explain, use_after_free) {
    expect_cause(
        two_threads(
            "int *job; __attribute__((constructor)) void make(void) { job = calloc(1, 64); }",
            "assert(job[8] == 0);", "free(job);", "-O0"),
        "Use after free: main freed heap1 .* Thread 1 then read heap1\\+32");
}

Test(explain, stale_atomic_load) {
    expect_cause(two_threads("atomic_int data, ready;\n#define RELAXED memory_order_relaxed",
                             "atomic_store_explicit(&data, 42, RELAXED);\n"
                             "atomic_store_explicit(&ready, 1, RELAXED);",
                             "if (atomic_load_explicit(&ready, RELAXED))\n"
                             "assert(atomic_load_explicit(&data, RELAXED) == 42);",
                             "-O0 -include unravel/atomic.h"),
                 "Stale atomic load: Thread 1 stored data = 42 .* main saw .* read data = 0");
}

Test(explain, names_no_cause_that_the_steps_do_not_show) {
    expect_cause(
        two_threads("atomic_int seen;", "seen = 1;", "assert(!seen);", "-O0"),
        "The steps fit no known pattern. .*main last read seen = 1 .*, which thread 1 had stored");
}

Test(explain, keeps_names_inert) {
    expect_cause(compile("tests/programs/markup.c", "-O0"), "\\\\x1b\\[2J\\\\xff");
}

Test(explain, folds_unless_asked_not_to) {
    const char *program = explored(
        two_threads("atomic_int busy; int n;", "for (int i = 0; i < 50; i++) busy++;\nn++;",
                    "n++;\npthread_join(t, 0); assert(n == 2); exit(0);", "-O0"));
    expect_match(on_one_screen(unravel("explain", "schedule", "--", program)),
                 "steps folded.*Lost update");
    const char *all = unravel("explain", "--all", "schedule", "--", program).out;
    cr_expect(strstr(all, "busy: 0 → 1") && !strstr(all, "folded"), "%s", all);
}

Test(explain, works_without_the_program) {
    const char *program = explored(compile("samples/stock_count.c", "-O0"));
    expect_match(on_one_screen(unravel("explain", "schedule")), "read .* write .*exit code 1");
    unravel("record", "--level=full", "-o", "trace", program);
    expect_match(on_one_screen(unravel("explain", "trace")),
                 "(read|write) stock .*(read|write) stock .*Data race on stock");
}

Test(explain, tells_a_deadlock_from_a_trace) {
    unravel("run", "-o", "trace",
            two_threads("pthread_mutex_t m;", "pthread_mutex_lock(&m);\npthread_mutex_lock(&m);",
                        "", "-O0"));
    expect_match(on_one_screen(unravel("explain", "trace")),
                 "Thread 1 waits for m, which it took itself");
}

Test(explain, refuses_what_does_not_fit) {
    explored(compile("samples/stock_count.c", "-O0"));
    assert_status(unravel("explain", "schedule", "--", compile("samples/last_seat.c", "-O0")), 125);
    assert_status(unravel("explain", write_file("text", "hello")), 125);
}
