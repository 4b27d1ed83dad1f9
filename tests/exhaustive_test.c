/* The reduced search against the unreduced one, and its parts against its whole. */
#include <signal.h>

#include "support/exploring.h"

#define every(...) explore("--exhaustive", "--keep-going", "-o", "failing", __VA_ARGS__)

/* Each string is the body of a thread, which may leave what it saw in `r`. */
static const char *program_of(const char *const *bodies) {
    GString *text = g_string_new(
        "#define _GNU_SOURCE\n#include <pthread.h>\n#include <semaphore.h>\n#include "
        "<stdatomic.h>\n"
        "#include <stdio.h>\n#include <unistd.h>\n"
        "#define LOCKED(m, code) pthread_mutex_lock(&m); code; pthread_mutex_unlock(&m)\n"
        "volatile int x, y; atomic_int a; int z; sem_t s; pthread_rwlock_t rw;\n"
        "pthread_mutex_t m, n; pthread_cond_t c;\n");
    int count = (int)g_strv_length((char **)bodies);
    for (int i = 0; i < count; i++)
        g_string_append_printf(text, "void *t%d(void *p) { long r = 0;\n%s;\nreturn (void *)r; }\n",
                               i, bodies[i]);
    g_string_append(text, "int main(void) { pthread_t t[4]; void *r; sem_init(&s, 0, 0);\n");
    for (int i = 0; i < count; i++)
        g_string_append_printf(text, "pthread_create(t + %d, 0, t%d, 0);\n", i, i);
    for (int i = 0; i < count; i++)
        g_string_append_printf(text, "pthread_join(t[%d], &r); printf(\"%%ld \", (long)r);\n", i);
    g_string_append(text, "printf(\"x=%d y=%d a=%d z=%d\\n\", x, y, a, z); }\n");
    return compile_text("threads.c", text->str, "-O1");
}

static const char *random_program(GRand *random) {
    static const struct {
        int steps;
        const char *code;
    } actions[] = {
        {1, "r = r * 5 + x"},
        {1, "r = r * 5 + y"},
        {1, "x = N"},
        {1, "y = N"},
        {2, "x += N"},
        {2, "if (x) y = N"},
        {1, "r = r * 5 + atomic_fetch_add(&a, N)"},
        {2, "LOCKED(m, z = z * 5 + N)"},
        {3, "LOCKED(m, r = r * 5 + x)"},
        {4, "LOCKED(m, LOCKED(n, r++))"},
        {4, "LOCKED(n, LOCKED(m, z = N))"},
        {2, "if (!pthread_mutex_trylock(&m)) { r += 7; pthread_mutex_unlock(&m); }"},
        {2, "pthread_rwlock_rdlock(&rw); pthread_rwlock_unlock(&rw)"},
        {3, "pthread_rwlock_wrlock(&rw); y = N; pthread_rwlock_unlock(&rw)"},
        {1, "sem_post(&s)"},
        {1, "r = r * 5 + sem_trywait(&s)"},
        {2, "sem_post(&s); sem_wait(&s)"},
        {1, "pthread_cond_signal(&c)"},
        {4, "LOCKED(m, if (!z) pthread_cond_wait(&c, &m))"},
        {2, "if (y) _exit(N)"},
    };
    char *bodies[4] = {0};
    int threads = g_rand_int_range(random, 2, 4);
    for (int i = 0; i < threads; i++) {
        GString *body = g_string_new(NULL);
        g_string_printf(body, "enum { N = %d }", i + 1);
        for (int left = threads == 2 ? 4 : 2; left > 0;) {
            int pick = g_rand_int_range(random, 0, G_N_ELEMENTS(actions));
            g_string_append_printf(body, ";\n%s", actions[pick].code);
            left -= actions[pick].steps;
        }
        bodies[i] = body->str;
    }
    return program_of((const char *const *)bodies);
}

static void assert_same_outcomes(struct result one, struct result other, bool counts) {
    cr_assert(json_is_true(explored(one, "exhaustive")), "%s", report_text(one.report));
    cr_assert(json_is_true(explored(other, "exhaustive")), "%s", report_text(other.report));
    cr_assert(json_equal(outcomes_of(one, counts), outcomes_of(other, counts)), "%s\n%s\n%s",
              read_file(scratch_path("threads.c"), NULL), report_text(explored(one, "outcomes")),
              report_text(explored(other, "outcomes")));
}

/* RANDOM_PROGRAMS=N tries more of them. */
static void check_random_programs(guint32 seed, const char *bound) {
    GRand *random = g_rand_new_with_seed(seed);
    for (long left = strtol(g_getenv("RANDOM_PROGRAMS") ?: "6", NULL, 10); left > 0; left--) {
        const char *program = random_program(random);
        struct result reduced = every(bound, program),
                      all = every(bound, "--no-reduction", program);
        assert_same_outcomes(reduced, all, false);
        cr_assert_leq(explored_count(reduced, "schedules"), explored_count(all, "schedules"));
    }
}

Test(reduction, reaches_every_outcome) {
    check_random_programs(1, "--early-wakes=0");
}

Test(reduction, reaches_every_outcome_of_a_spurious_wake) {
    check_random_programs(2, "--early-wakes=1");
}

Test(reduction, reaches_every_outcome_of_one_preemption) {
    check_random_programs(3, "--preemptions=1");
}

Test(reduction, reaches_every_outcome_of_two_preemptions) {
    check_random_programs(4, "--preemptions=2");
}

Test(exhaustive, two_updates_have_six_orders_and_four_lose_one) {
    const char *program = compile("samples/stock_count.c", "-O2");
    struct result all = every("--no-reduction", program);
    assert_status(all, 66);
    cr_assert_eq(explored_count(all, "schedules"), 6);
    cr_assert_eq(explored_count(all, "failing_runs"), 4);
    struct result reduced = every(program);
    cr_assert_eq(explored_count(reduced, "schedules"), 4);
    cr_assert_eq(json_array_size(explored(reduced, "outcomes")), 3);
    struct result text = unravel("explore", "--exhaustive", "--keep-going", program);
    cr_assert(g_regex_match_simple("2  exit code 0 +3 left\n", text.err, 0, 0), "%s", text.err);
}

Test(exhaustive, keeps_to_the_bound_on_preemptions) {
    const char *program = program_of(WORDS("a = 1; a = 2", "if (a == 1 && a == 2) _exit(1)"));
    struct result one = explore("--exhaustive", "--preemptions=1", program);
    assert_status(one, 0);
    assert_verdict(one, "with at most 1 preemption");
    cr_assert(json_is_true(explored(one, "exhaustive")));
    struct result two = explore("--exhaustive", "--preemptions=2", program);
    assert_status(two, 66);
    cr_assert_eq(explored_count(two, "preemptions"), 2);
}

Test(exhaustive, ends_on_a_spin_lock) {
    const char *body = "while (atomic_exchange(&a, 1)); z++; a = 0";
    struct result result = every(program_of(WORDS(body, body)));
    assert_status(result, 0);
    cr_assert(json_is_true(explored(result, "exhaustive")));
    assert_verdict(result, "spinning threads gave way");
}

Test(exhaustive, claims_nothing_past_a_limit) {
    const char *program = program_of(WORDS("a++; a++; a++", "a--; a--; a--"));
    for (const char *const *limit = WORDS("--runs=12", "--max-steps=5", "--max-threads=2"); *limit;
         limit++)
        cr_assert(json_is_false(explored(every(*limit, program), "exhaustive")), "%s", *limit);
}

static const char *wide_program(void) {
    return program_of(
        WORDS("r = a++; r += 9 * a++; x = 1", "r = a++; r += 9 * a++; r += 99 * x", "a++; a++"));
}

Test(parts, shards_under_gnu_parallel_cover_what_one_search_does) {
    const char *program = wide_program();
    struct result whole = every(program);
    execute("parallel", "--will-cite", "-q", built_path("unravel"), "explore", "--exhaustive",
            "--keep-going", "--shard={}/3", "--format=json", "--report={}.json", program,
            ":::", "1", "2", "3");
    struct result merged = unravel_json("merge", "3.json", "1.json", "2.json");
    assert_status(merged, whole.status);
    assert_same_outcomes(whole, merged, true);
    cr_assert_eq(count_findings(merged.report, NULL, "error"),
                 count_findings(whole.report, NULL, "error"));
    struct result shard = {.report = report_load(scratch_path("2.json"))};
    cr_assert(json_is_false(explored(shard, "exhaustive")));
    cr_assert_lt(explored_count(shard, "schedules"), explored_count(whole, "schedules") * 2 / 3);

    cr_assert(strstr(unravel("merge", "1.json", "3.json").err, "shard 2/3 is missing"));
    cr_assert(strstr(unravel("merge", "1.json", "1.json").err, "given twice"));
    cr_assert_eq(unravel("merge", write_file("junk.json", "{\"exploration\": 1}")).status, 125);
}

Test(parts, jobs_cover_what_one_search_does) {
    const char *program = wide_program();
    assert_same_outcomes(every(program), every("--jobs=3", program), true);
}

Test(parts, a_checkpoint_resumes_after_a_limit_and_an_interrupt) {
    const char *program = wide_program();
    struct result whole = every(program), part = every("--checkpoint=place", "--runs=30", program);
    assert_verdict(part, "stopped by the run limit");
    const char *before = read_file(scratch_path("place"), NULL);
    struct job job = job_start(WORDS(built_path("unravel"), "explore", "--exhaustive",
                                     "--keep-going", "--checkpoint=place", program),
                               NULL);
    for (int naps = 0; naps < 60000 && g_str_equal(before, read_file(scratch_path("place"), NULL));
         naps++)
        g_usleep(1000);
    kill(-job.pid, SIGINT);
    job_finish(job);
    struct result rest = every("--checkpoint=place", program);
    assert_same_outcomes(whole, rest, true);
    cr_assert_eq(count_findings(rest.report, NULL, "error"),
                 count_findings(whole.report, NULL, "error"));

    struct result other = unravel("explore", "--exhaustive", "--checkpoint=place", program);
    cr_assert(strstr(other.err, "other options"), "%s", other.err);
    other = unravel("explore", "--exhaustive", "--keep-going", "--checkpoint=place", "true");
    cr_assert(strstr(other.err, "another build"), "%s", other.err);
    other = unravel("explore", "--exhaustive", "--checkpoint", write_file("junk", "{"), program);
    cr_assert(strstr(other.err, "junk:1: not JSON"), "%s", other.err);
}
