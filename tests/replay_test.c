/* Recording a real program and replaying it: exactly, from a parallel trace, in gdb and rebuilt. */
#include <signal.h>

#include "support/programs.h"

#define assert_says(text, part) cr_assert(strstr(text, part), "no '%s' in:\n%s", part, text)

/* REPLAYS=1000 gives the figures in the manual. */
static int replay_count(void) {
    return g_getenv("REPLAYS") ? (int)g_ascii_strtoll(g_getenv("REPLAYS"), NULL, 10) : 3;
}

static void assert_replays_print(const char *expected, int status, const char *program,
                                 const char *argument) {
    for (int i = 0; i < replay_count(); i++) {
        struct result result = unravel("replay", "recording", "--", program, argument);
        assert_status(result, status);
        cr_assert_str_eq(result.out, expected);
    }
}

static void assert_order_returns(const char *kind) {
    const char *program = compile("tests/replay_programs/winners.c", "-O1 -w");
    for (const char *const *level = WORDS("--level=sync", "--level=full"); *level; level++) {
        struct result recorded = unravel("record", *level, "-o", "recording", program, kind);
        assert_status(recorded, 0);
        assert_replays_print(recorded.out, 0, program, kind);
    }
}

#define ORDER_TEST(kind)              \
    Test(parallel, order_of_##kind) { \
        assert_order_returns(#kind);  \
    }

ORDER_TEST(mutex)
ORDER_TEST(condition)
ORDER_TEST(rwlock)
ORDER_TEST(semaphore)
ORDER_TEST(trylock)
ORDER_TEST(timeout)

static struct result record_until(const char *text, int signal, const char *const *words) {
    struct job job = job_start(words, NULL);
    job_await_output(job, text);
    kill(job.pid, signal);
    return job_finish(job);
}

Test(parallel, order_of_a_run_that_was_killed) {
    const char *program = compile("tests/replay_programs/winners.c", "-O1 -w");
    struct result recorded = record_until(
        "!", SIGTERM, WORDS(built_path("unravel"), "record", "-o", "recording", program, "killed"));
    assert_status(recorded, 128 + SIGTERM);
    assert_replays_print(recorded.out, 128 + SIGTERM, program, "killed");
}

Test(parallel, a_deadlock_returns) {
    const char *program = compile_text(
        "relock.c",
        "#include <pthread.h>\n#include <unistd.h>\n"
        "pthread_mutex_t mutex;\n"
        "void *hold(void *main) {\n"
        "    pthread_mutex_lock(&mutex);\n"
        "    write(1, \"held\", 4);\n"
        "    return pthread_mutex_lock(&mutex), NULL;\n"
        "}\n"
        "int main(void) { pthread_t t; pthread_create(&t, 0, hold, 0); pthread_join(t, 0); }\n",
        "");
    record_until("held", SIGTERM,
                 WORDS(built_path("unravel"), "record", "-o", "recording", program));
    struct result result = unravel_json("replay", "-o", "exact", "recording", "--", program);
    assert_status(result, 66);
    cr_assert(first_finding(result.report, "deadlock", "error"));
    assert_says(unravel("info", "exact").out, "a deadlock");
}

Test(parallel, a_deadlock_returns_though_its_threads_slept_on_the_way) {
    const char *program = compile_text(
        "embrace.c",
        "#include <pthread.h>\n#include <unistd.h>\n"
        "pthread_mutex_t pair[2]; pthread_barrier_t both;\n"
        "void *embrace(void *side) {\n"
        "    pthread_mutex_lock(&pair[!side]); pthread_barrier_wait(&both); usleep(1000);\n"
        "    return pthread_mutex_lock(&pair[!!side]), NULL;\n"
        "}\n"
        "int main(void) {\n"
        "    pthread_t t; pthread_barrier_init(&both, 0, 2);\n"
        "    pthread_create(&t, 0, embrace, &t); embrace(0);\n"
        "}\n",
        "");
    struct job job = job_start(WORDS(built_path("unravel"), "record", "-o", "t", program), NULL);
    for (int looks = 0; looks < 2000 && unravel("analyze", "t").status != 66; looks++)
        g_usleep(20000);
    kill(job.pid, SIGTERM);
    job_finish(job);
    cr_assert(
        first_finding(unravel_json("replay", "t", "--", program).report, "deadlock", "error"));
}

Test(parallel, a_long_trace_is_followed_many_locks_at_a_time) {
    const char *program = compile("tests/replay_programs/streaks.c", "-O1");
    struct result recorded = unravel("record", "-o", "recording", program);
    struct result result = unravel("replay", "recording", "--", program);
    assert_status(result, 128 + SIGKILL);
    cr_assert_str_eq(result.out, recorded.out);
}

/* The first run is held before the lock, and so before any race could show. */
Test(parallel, backtracks_when_a_race_decides_which_locks_are_taken) {
    const char *program =
        compile_text("flag.c",
                     "#include <pthread.h>\n#include <stdio.h>\n#include <stdlib.h>\n"
                     "pthread_mutex_t mutex; volatile int ready;\n"
                     "void *announce(void *x) { ready = 1; return x; }\n"
                     "int main(void) {\n"
                     "    pthread_t t; pthread_create(&t, 0, announce, 0);\n"
                     "    if (getenv(\"PATIENT\")) while (!ready);\n"
                     "    if (!ready) { pthread_mutex_lock(&mutex); puts(\"early\"); }\n"
                     "    pthread_join(t, 0); puts(\"done\");\n"
                     "}\n",
                     "-O0");
    job_finish(
        job_start(WORDS(built_path("unravel"), "record", "-o", "t", program), WORDS("PATIENT=1")));
    cr_assert_str_eq(unravel("replay", "t", "--", program).out, "done\n");
}

Test(parallel, a_thread_that_a_flag_ends_takes_no_turn_more_than_it_had) {
    const char *program = compile("tests/replay_programs/ends.c", "-O1");
    for (const char *const *way = WORDS("flag", "writers"); *way; way++)
        assert_replays_print(unravel("record", "-o", "recording", program, *way).out, 0, program,
                             *way);
}

Test(parallel, a_cancel_comes_where_its_target_stood) {
    const char *program = compile_text(
        "cancel.c",
        "#include <pthread.h>\n#include <stdio.h>\n#include <unistd.h>\n"
        "pthread_mutex_t mutex; int ends[2];\n"
        "void note(void *x) { pthread_mutex_lock(&mutex); puts(x); pthread_mutex_unlock(&mutex); "
        "}\n"
        "void *work(void *x) {\n"
        "    pthread_cleanup_push(note, \"cleanup\");\n"
        "    for (int i = 0; i < 9; i++) note(x);\n"
        "    write(ends[1], x, 1); pause();\n"
        "    pthread_cleanup_pop(0);\n"
        "}\n"
        "int main(void) {\n"
        "    pthread_t t; char got; pipe(ends); pthread_create(&t, 0, work, \"work\");\n"
        "    read(ends[0], &got, 1); pthread_cancel(t); pthread_join(t, 0);\n"
        "}\n",
        "-w");
    assert_replays_print(unravel("record", "-o", "recording", program).out, 0, program, NULL);
    cr_assert(strstr(unravel("dump", "--kind=cancel", "recording").out, "position=20"));
}

Test(parallel, the_main_thread_may_end_first) {
    const char *program = compile("tests/programs/transparent/main_exits_first.c", "-O1");
    assert_replays_print(unravel("record", "-o", "recording", program).out, 0, program, NULL);
    cr_assert(report_is_complete(unravel_json("analyze", "recording").report));
}

Test(parallel, pigz_replays_to_the_end) {
    g_autofree char *pigz = g_find_program_in_path("pigz");
    if (!pigz)
        cr_skip_test("pigz is not installed");
    assert_status(execute("sh", "-c", "seq 100000 >input"), 0);
    struct result recorded = unravel("record", "-o", "recording", pigz, "-p4", "-c", "input");
    struct result result = unravel("replay", "recording", "--", pigz, "-p4", "-c", "input");
    assert_status(result, 0);
    cr_assert(result.out_size == recorded.out_size &&
              !memcmp(result.out, recorded.out, result.out_size));
}

Test(parallel, rust_replays_to_the_end) {
    g_autofree char *rustc = g_find_program_in_path("rustc");
    if (!rustc)
        cr_skip_test("rustc is not installed");
    assert_status(execute(rustc, "-g", source_path("tests/replay_programs/workers.rs")), 0);
    assert_replays_print(unravel("record", "-o", "recording", "./workers").out, 0, "./workers",
                         NULL);
}

Test(parallel, every_run_is_given_the_input_and_a_wrapper_may_exec) {
    const char *script = "read kind; exec \"$0\" $kind";
    const char *program = compile("tests/replay_programs/winners.c", "-O1 -w");
    const char *piped = "echo mutex | \"$@\"", *tool = built_path("unravel");
    struct result recorded =
        execute("sh", "-c", piped, "sh", tool, "record", "-o", "t", "sh", "-c", script, program);
    struct result result =
        execute("sh", "-c", piped, "sh", tool, "replay", "t", "--", "sh", "-c", script, program);
    assert_status(result, 0);
    cr_assert_str_eq(result.out, recorded.out);
}

Test(parallel, other_input_is_a_divergence) {
    const char *program = compile("tests/replay_programs/winners.c", "-O1 -w");
    unravel("record", "-o", "recording", program, "mutex");
    struct result result = unravel("replay", "--time=0.1", "recording", "--", program, "semaphore");
    assert_status(result, 125);
    assert_says(result.err, "was to take the step lock at winners.c:");
    assert_says(result.err, "stands before take at winners.c:");
    cr_assert_str_empty(result.out);
}

static long total_in(const char *output) {
    return strtol(strrchr(output, 'e') + 1, NULL, 10);
}

Test(serial, a_racy_counter_ends_on_the_same_wrong_total) {
    for (const char *const *flags = WORDS("-O0", "-O2"); *flags; flags++) {
        const char *program = compile("tests/replay_programs/counter.c", *flags);
        struct result recorded =
            unravel("record", "--serial", "--seed=1", "-o", "recording", program, "2000");
        assert_status(recorded, 0);
        cr_assert_lt(total_in(recorded.out), 4000);
        assert_replays_print(recorded.out, 66, program, "2000");
        cr_assert_str_eq(unravel("record", "--serial", "--seed=1", program, "2000").out,
                         recorded.out);
    }
}

Test(serial, sites_that_are_learned_late_replay_too) {
    const char *program = compile("tests/replay_programs/counter.c", "-O2");
    struct result recorded =
        unravel("record", "--serial", "--seed=1", "-o", "recording", program, "1500000");
    assert_says(read_file(scratch_path("recording"), NULL), " after=");
    cr_assert_str_eq(unravel("replay", "recording", "--", program, "1500000").out, recorded.out);
}

Test(serial, spinning_threads_sleeps_and_pipes_are_scheduled) {
    const char *program =
        compile_text("spin.c",
                     "#include <pthread.h>\n#include <stdio.h>\n#include <unistd.h>\n"
                     "_Atomic int ready; int ends[2];\n"
                     "void *spin(void *x) { while (!ready); write(ends[1], \"x\", 1); return x; }\n"
                     "void *nap(void *x) { usleep(20000); ready = 1; return x; }\n"
                     "int main(void) {\n"
                     "    pthread_t a, b; char got; pipe(ends);\n"
                     "    pthread_create(&a, 0, spin, 0); pthread_create(&b, 0, nap, 0);\n"
                     "    read(ends[0], &got, 1); pthread_join(a, 0); pthread_join(b, 0);\n"
                     "    sleep(3600); putchar(got);\n"
                     "}\n",
                     "-O1 -w");
    cr_assert_str_eq(unravel("record", "--serial", "-o", "recording", program).out, "x");
    assert_replays_print("x", 0, program, NULL);
}

Test(serial, a_child_process_that_contends_for_a_lock_adds_no_step) {
    const char *program = compile_text(
        "shared.c",
        "#include <pthread.h>\n#include <sys/mman.h>\n#include <sys/wait.h>\n#include <unistd.h>\n"
        "int main(void) {\n"
        "    pthread_mutex_t *m = mmap(0, 64, 3, MAP_SHARED | MAP_ANONYMOUS, -1, 0);\n"
        "    pthread_mutexattr_t a; pthread_mutexattr_init(&a);\n"
        "    pthread_mutexattr_setpshared(&a, 1); pthread_mutex_init(m, &a);\n"
        "    int is_child = !fork();\n"
        "    for (int i = 0; i < 2000; i++) {\n"
        "        pthread_mutex_lock(m);\n"
        "        if (is_child && i % 256 == 0) usleep(300);\n"
        "        pthread_mutex_unlock(m);\n"
        "    }\n"
        "    wait(0);\n"
        "}\n",
        "-O1");
    assert_status(unravel("record", "--serial", "-o", "recording", program), 0);
    assert_replays_print("", 0, program, NULL);
}

Test(serial, an_interrupted_recording_replays_to_where_it_stopped) {
    const char *program = compile("tests/replay_programs/winners.c", "-O1 -w");
    struct result recorded = record_until(
        "!", SIGTERM,
        WORDS(built_path("unravel"), "record", "--serial", "-o", "recording", program, "killed"));
    assert_status(recorded, 128 + SIGTERM);
    assert_replays_print(recorded.out, 128 + SIGTERM, program, "killed");
}

Test(serial, leaving_the_schedule_is_named_and_never_hangs) {
    const char *program = compile_text("moody.c",
                                       "#include <pthread.h>\n#include <unistd.h>\n"
                                       "pthread_mutex_t mutex;\n"
                                       "void *nothing(void *x) { return x; }\n"
                                       "int main(int argc, char **argv) {\n"
                                       "    while (argc == 2);\n"
                                       "    pthread_t t; pthread_create(&t, 0, nothing, 0);\n"
                                       "    if (argc == 3) pthread_mutex_lock(&mutex);\n"
                                       "    pthread_join(t, 0);\n"
                                       "    return argc == 4;\n"
                                       "}\n",
                                       "-O1");
    assert_status(unravel("record", "--serial", "--seed=1", "-o", "s", program), 0);
    const char *const said[][2] = {
        {"", "the run ended with a hang"}, {"2", "thread 0"}, {"2 3", "exit code 1"}};
    for (size_t i = 0; i < G_N_ELEMENTS(said); i++) {
        struct result result =
            execute("sh", "-c", "exec \"$0\" replay $3 s -- \"$1\" 1 $2", built_path("unravel"),
                    program, said[i][0], i ? "" : "--patience=0.5");
        assert_status(result, 125);
        assert_says(result.err, "left the schedule at step");
        assert_says(result.err, said[i][1]);
    }
}

/* The story. */

#define LOCK "pthread_mutex_lock(&stock_lock);"
#define UNLOCK "pthread_mutex_unlock(&stock_lock);"

/* `edits` are pairs of a text in shop.c and what replaces it. */
static const char *build_shop(const char *const *edits) {
    GString *text = g_string_new(read_file(source_path("tests/replay_programs/shop.c"), NULL));
    for (; edits && *edits; edits += 2)
        cr_assert(g_string_replace(text, edits[0], edits[1], 1));
    return compile_text("shop.c", g_string_free(text, false), "-O0");
}

/* The failure is all but certain, yet it is a race. */
static void record_a_failure(const char *shop, const char *argument) {
    struct result result = {0};
    for (int runs = 0; runs < 100 && result.status == 0; runs++)
        result = job_finish(
            job_start(WORDS(built_path("unravel"), "record", "-o", "trace", shop, argument),
                      WORDS("SHOP_IS_BUSY=1")));
    assert_status(result, 128 + SIGABRT);
}

static json_t *replay_the_failure(const char *file, const char *shop, const char *argument) {
    struct result result = unravel_json("replay", "-o", g_strconcat(file, ".schedule", NULL), file,
                                        "--", shop, argument);
    json_t *signal = json_object_get(json_object_get(result.report, "program"), "signal");
    cr_assert_eq(json_integer_value(signal), SIGABRT, "%s", result.err);
    const char *assertion = strstr(result.err, "Assertion");
    cr_assert(assertion && !strstr(assertion + 1, "Assertion"), "%s", result.err);
    return result.report;
}

static void require_gdb(void) {
    g_autofree char *gdb = g_find_program_in_path("gdb");
    if (!gdb)
        cr_skip_test("gdb is not installed");
}

static const char *debug(const char *program, const char *where, const char *commands) {
    write_file("commands", commands);
    struct result result = unravel("replay", "--gdb", where, "--gdb-arg=-nx", "--gdb-arg=-batch",
                                   "--gdb-arg=--command=commands", "trace.schedule", "--", program);
    assert_status(result, 0);
    return g_strconcat(result.out, result.err, NULL);
}

#define assert_matches(text, pattern) \
    cr_assert(g_regex_match_simple(pattern, text, G_REGEX_DOTALL, 0), "%s", text)

Test(story, check_then_act_returns) {
    const char *shop = build_shop(NULL);
    record_a_failure(shop, "seats");
    replay_the_failure("trace", shop, "seats");
}

Test(story, gdb_stops_at_the_failure_at_a_finding_and_at_a_step) {
    require_gdb();
    const char *shop = build_shop(NULL);
    record_a_failure(shop, NULL);
    json_t *race = first_finding(replay_the_failure("trace", shop, NULL), "data-race", "error");
    assert_says(debug(shop, "--gdb", "backtrace"), "in main (argc=1");
    const char *finding =
        g_strconcat("--finding=", json_string_value(json_object_get(race, "id")), NULL);
    const char *frames = debug(shop, finding, "backtrace full 1");
    cr_assert(g_regex_match_simple(
                  "#0 .*pick \\(order=0x[34]\\) at .*shop.c:2[25]\n +wanted = [34]", frames, 0, 0),
              "%s", frames);
    frames = debug(shop, "--step=1", "thread apply all backtrace");
    assert_says(frames, "Thread 2 ");
    assert_says(frames, "in main (argc=1");
    assert_status(unravel("replay", "--gdb", "--step=999", "trace.schedule", "--", shop), 125);
    assert_status(unravel("replay", "--gdb", "--finding=none", "trace.schedule", "--", shop), 125);
}

Test(story, gdb_runs_on_along_the_schedule) {
    require_gdb();
    const char *shop = build_shop(NULL);
    record_a_failure(shop, NULL);
    replay_the_failure("trace", shop, NULL);
    const char *said = debug(shop, "--step=1",
                             "break shop.c:25\ncontinue\nprint left\ncontinue\nprint left\n"
                             "delete\nnext\nprint stock == left - wanted\ncontinue\ncontinue\n");
    assert_matches(said, "\\$1 = 10\n.*Switching to .*\\$2 = 10\n.*return NULL.*\\$3 = 1\n"
                         ".*received signal SIGABRT.*terminated with signal SIGABRT");
    said = debug(shop, "--step=1", "watch stock\ncontinue\ncontinue\nbacktrace 1\n");
    assert_matches(said, "Old value = 10\nNew value = [67]\n.*Old value = [67]\n.*#0 +pick ");
}

Test(debugging, a_thread_in_memcpy_has_its_frames_and_its_own_variables) {
    require_gdb();
    const char *program = compile("tests/replay_programs/labels.c", "-O0");
    assert_status(unravel("record", "--serial", "--seed=1", "-o", "trace.schedule", program), 7);
    json_t *report = unravel_json("replay", "trace.schedule", "--", program).report;
    json_t *id = json_object_get(first_finding(report, "data-race", "error"), "id");
    const char *said = debug(program, g_strconcat("--finding=", json_string_value(id), NULL),
                             "finish\nprint share * 4 == label[0] - '0'\ncontinue\n");
    assert_matches(said, "sign \\(number=.*\\$1 = 1\n.*exited with code 07");
}

static struct result replay_rebuilt(const char *const *edits) {
    return unravel("replay", "--loose", "trace.schedule", "--", build_shop(edits));
}

Test(story, a_lost_update_returns_every_time_until_it_is_fixed) {
    const char *shop = build_shop(NULL);
    record_a_failure(shop, NULL);
    cr_assert(first_finding(replay_the_failure("trace", shop, NULL), "data-race", "error"));
    for (int i = 0; i < replay_count(); i++)
        replay_the_failure("trace.schedule", shop, NULL);

    assert_says(replay_rebuilt(WORDS("int stock = 10;", "\n\n\nint stock = 10;")).err,
                "the failure remains");
    assert_says(replay_rebuilt(WORDS("int left = stock;", "int left = stock + 0 * wanted;")).err,
                "the failure remains");
    struct result result = replay_rebuilt(
        WORDS("// BEFORE", LOCK, "// BETWEEN", (UNLOCK "\n" LOCK), "// AFTER", UNLOCK));
    assert_status(result, 128 + SIGABRT);
    assert_says(result.err, "the failure remains");

    const char *const *fix = WORDS("// BEFORE", ("\n" LOCK), "// AFTER", UNLOCK);
    result = replay_rebuilt(fix);
    assert_status(result, 0);
    assert_says(result.err, "now impossible: thread ");
    assert_says(result.err, " waits for stock_lock at shop.c:22");
    for (const char *const *file = WORDS("trace", "trace.schedule"); *file; file++) {
        result = unravel("replay", *file, "--", build_shop(fix));
        assert_status(result, 125);
        assert_says(result.err, "its build id is");
    }
}

Test(story, a_failure_remains_when_its_line_reads_more) {
    const char *shop = build_shop(NULL);
    record_a_failure(shop, NULL);
    replay_the_failure("trace", shop, NULL);
    const char *const *edits =
        WORDS("int stock = 10;", "int stock = 10; volatile int zero;", "int left = stock;",
              "int left = zero; left += stock;", "dawdle();", "zero = 0;");
    assert_says(replay_rebuilt(edits).err, "the failure remains");
}

/* These two files were written by version 1, and must never be made anew. */
Test(version_1, files_always_open) {
    const char *trace = source_path("tests/replay_programs/version-1.trace");
    struct result result = unravel("dump", "--kind=create,join", trace);
    assert_status(result, 0);
    assert_says(result.out, " join thread=2");
    result = unravel("replay", "--loose", source_path("tests/replay_programs/version-1.schedule"),
                     "--", build_shop(NULL));
    assert_says(result.err, "the failure remains: the run ends with signal 6");
}
