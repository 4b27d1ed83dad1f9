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
SAMPLE(lazy_init, "Check, then act: Both threads read registry = NULL .*&registry#1.*&registry#2")
SAMPLE(lost_wakeup,
       "Lost wake-up: main read loaded = false .* set loaded to true .* signalled changed")
SAMPLE(transfer_deadlock, "main waits for current.lock, which thread 1 holds.* Thread 1 waits for "
                          "savings.lock, which main holds")
SAMPLE(pool_nested_wait, "Thread 2 waits on pool.finished in pool_wait .* called from lay_out")
SAMPLE(pool_starved, "Thread 1 waits on shutting_down in watch")
SAMPLE(channel_leak, "results.full = true.* earlier wait on results.changed had timed out")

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
        "The steps fit no known pattern. .*main read seen = 1 .*, which thread 1 had stored");
}

#define LOCKED(statement) "pthread_mutex_lock(&m);\n" statement "\npthread_mutex_unlock(&m);\n"

Test(explain, shows_what_another_thread_had_yet_to_do) {
    expect_cause(two_threads("pthread_mutex_t m; int port;", LOCKED("int p = port;") "assert(p);",
                             LOCKED("port = 80;"), "-O0"),
                 "Use before initialisation: Thread 1 read port = 0 .* main had yet to set it");
    expect_cause(two_threads("pthread_mutex_t m; int from = 5, to = 5;",
                             LOCKED("int sum = from + to;") "assert(sum == 10);",
                             LOCKED("from--;") LOCKED("to++;"), "-O0"),
                 "Half-done update: main had stored from = 4 .* yet to change to .* old to = 5");
}

Test(explain, double_free) {
    expect_cause(two_threads("char *p; void drop(void) { if (p) {\nfree(p);\np = 0; } }\n"
                             "__attribute__((constructor)) void make(void) { p = malloc(8); }",
                             "drop();", "drop();", "-O0"),
                 "Double free: .* freed heap1 .* freed it again");
}

Test(explain, use_of_a_freed_block_that_holds_no_poison) {
    const char *program =
        two_threads("long *job; atomic_int go;", "while (!go);\nif (job[0] != 7) abort();",
                    "job = malloc(8); *job = 7; free(job); go = 1;", "-O0 -w");
    unravel("record", "--serial", "-o", "schedule", program);
    expect_match(on_one_screen(unravel("explain", "schedule", "--", program)),
                 "Use after free: .*main freed heap1");
}

Test(explain, a_signal_that_woke_another_waiter) {
    expect_cause(two_threads("pthread_mutex_t m; pthread_cond_t c; int go;",
                             LOCKED("while (!go) pthread_cond_wait(&c, &m);"),
                             "pthread_t u; pthread_create(&u, 0, work, 0);\n" LOCKED(
                                 "go = 1; pthread_cond_signal(&c);") "pthread_join(u, 0);",
                             "-O0"),
                 "main has since set go to 1 .* woke only one of its waiters");
}

Test(explain, a_hang_is_told_from_its_start_and_its_end) {
    const char *program = two_threads("volatile int in;\nvoid meet(void) { in++;\n"
                                      "while (in < 2) sched_yield(); }",
                                      "meet();", "meet();", "-O0");
    expect_cause(program, "steps folded.*Lost update: Both threads read in = 0 .* main keeps "
                          "reading in = 1");
}

Test(explain, values_and_names_follow_the_types) {
    const char *program =
        compile_text("till.cc",
                     "#include <mutex>\n#include <thread>\n"
                     "enum class State { shut, open };\n"
                     "struct Till { std::mutex m; double cash = 0.5; State state = State::shut;\n"
                     "  const char *by = nullptr; unsigned char level = 200;\n"
                     "  double get() { std::lock_guard<std::mutex> g(m);\n return cash; }\n"
                     "  void set(double c) { std::lock_guard<std::mutex> g(m);\n cash = c;\n"
                     "    state = State::open;\n by = \"ann\";\n level++; } };\n"
                     "int main() { Till till; auto pay = [&] { till.set(till.get() + 2); };\n"
                     "  std::thread t(pay); pay(); t.join(); return till.cash != 4.5; }\n",
                     "-O0");
    expect_cause(program, "lock Till.m .*Both threads read Till.cash = 0.5 .* stored 2.5");
    const char *all = unravel("explain", "--all", "schedule", "--", program).out;
    for (const char *const *step = WORDS("Till.state = open", "Till.by = \"ann\"", "level = 201");
         *step; step++)
        cr_expect(strstr(all, *step), "no %s in %s", *step, all);
}

/* The explanation's last step is the second buyer's store, under the lock. */
Test(explain, its_step_numbers_lead_gdb_there) {
    const char *program = explored(compile("samples/last_seat.c", "-O0"));
    char *told = g_strdup(on_one_screen(unravel("explain", "schedule", "--", program)));
    char *step = g_strrstr(told, "(step ") + strlen("(step ");
    *strchr(step, ')') = '\0';
    cr_assert(strchr(step, '.'), "%s", step);
    struct result shown = unravel(
        "replay", "--gdb", g_strconcat("--step=", step, NULL), "--gdb-arg=-batch", "--gdb-arg=-ex",
        "--gdb-arg=frame", "--gdb-arg=-ex", "--gdb-arg=print seats", "schedule", "--", program);
    cr_expect(strstr(shown.out, "seats--;") && strstr(shown.out, "$1 = 0"), "%s%s", shown.out,
              shown.err);
    assert_status(unravel("replay", "--gdb", "--step=1.99", "schedule", "--", program), 125);
}

Test(explain, shows_marked_requests) {
    const char *program = compile("samples/stale_search.c", "-O2"); /* which has tail calls */
    unravel("record", "-o", "trace", program);
    const char *order = "\\*[^*]*request 2 writes.*\\*[^*]*request 1 writes.*Stale write to shown";
    expect_match(on_one_screen(unravel("explain", "trace")), order);
    expect_match(on_one_screen(unravel("explain", "trace", "--", program)), order);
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
