/* The shadow cells against a model that keeps every access. A random script of reads, writes and
 * lock operations becomes a program with lines for each step, so a finding names its two steps.
 */
#include "support/programs.h"
#include "support/seeds.h"

enum { THREADS = 4, LOCKS = 3, BYTES = 48, STEPS = 500, LINES_PER_STEP = 3 };
enum action { READ, WRITE, LOCK, UNLOCK };

struct clock {
    int steps[THREADS]; /* the latest step of each thread that is known to have happened */
};

struct step {
    int thread;
    enum action action;
    int at, size; /* or the lock */
    bool bulk;    /* through memcpy or memset */
    /* What it follows through locks alone, and also through every load that may be an acquire. */
    struct clock surely, possibly;
    bool reported;
};

static struct step steps[STEPS + 1]; /* from 1; 0 stands for none */

static void invent_script(GRand *dice) {
    int holders[LOCKS] = {0}, thread = 0; /* 1 + a thread */
    double writing = g_rand_double_range(dice, 0.05, 0.6),
           locking = g_rand_double_range(dice, 0.1, 0.8);
    for (int i = 1; i <= STEPS; i++) {
        if (i > 1 && g_rand_int_range(dice, 0, 4) == 0)
            thread = g_rand_int_range(dice, 0, THREADS);
        int lock = g_rand_int_range(dice, 0, LOCKS);
        if (g_rand_double(dice) < locking && (!holders[lock] || holders[lock] == 1 + thread)) {
            steps[i] = (struct step){
                .thread = thread, .action = holders[lock] ? UNLOCK : LOCK, .at = lock};
            holders[lock] = holders[lock] ? 0 : 1 + thread;
            continue;
        }
        bool bulk = g_rand_int_range(dice, 0, 8) == 0;
        int size = bulk ? g_rand_int_range(dice, 1, 17) : 1 << g_rand_int_range(dice, 0, 5);
        int at = g_rand_int_range(dice, 0, BYTES - size + 1);
        steps[i] = (struct step){.thread = thread,
                                 .action = g_rand_double(dice) < writing ? WRITE : READ,
                                 .at = bulk || g_rand_boolean(dice) ? at : at / size * size,
                                 .size = size,
                                 .bulk = bulk};
    }
}

static char *statement(const struct step *step) {
    if (step->action >= LOCK)
        return g_strdup_printf("pthread_mutex_%slock(&locks[%d]);",
                               step->action == LOCK ? "" : "un", step->at);
    if (step->bulk)
        return g_strdup_printf(step->action == READ ? "memcpy(&own16, memory + %d, %d);"
                                                    : "memset(memory + %d, 0, %d);",
                               step->at, step->size);
    char *place = g_strdup_printf("*(bytes%d *)(memory + %d)", step->size, step->at);
    char *own = g_strdup_printf("own%d", step->size);
    return g_strdup_printf("%s = %s;", step->action == READ ? own : place,
                           step->action == READ ? place : own);
}

static const char *build_script(void) {
    GString *text = g_string_new(NULL);
    g_string_printf(text,
                    "#define THREADS %d\n#include \"%s\"\n_Alignas(16) uint8_t memory[%d];\n"
                    "static void *play(void *self) {\n"
                    "bytes1 own1; bytes2 own2; bytes4 own4; bytes8 own8; bytes16 own16;\n",
                    THREADS, source_path("tests/programs/driven/turns.h"), BYTES);
    /* A file of their own numbers the lines from 1. Annotations stay off the access's line, where
     * their assembly would count as evidence of an atomic. */
    GString *lines = g_string_new(NULL);
    for (int i = 1; i <= STEPS; i++) {
        int thread = steps[i].thread;
        g_string_append_printf(lines, "if (self == (void *)%d) {", thread);
        if (i == 1 || steps[i - 1].thread != thread)
            g_string_append_printf(lines, " await_turn(%d);", thread);
        g_string_append_printf(lines, "\n%s\n", statement(&steps[i]));
        if (i < STEPS && steps[i + 1].thread != thread)
            g_string_append_printf(lines, "pass_to(%d); ", steps[i + 1].thread);
        g_string_append(lines, "}\n");
    }
    write_file("steps.h", lines->str);
    g_string_append(text,
                    "#include \"steps.h\"\nreturn NULL;\n}\nint main(void) { play_all(); }\n");
    return compile_text("script.c", text->str, "-O0 -fno-builtin");
}

static void join(struct clock *clock, const struct clock *other) {
    for (int thread = 0; thread < THREADS; thread++)
        clock->steps[thread] = MAX(clock->steps[thread], other->steps[thread]);
}

static bool follows(const struct clock *clock, int earlier) {
    return earlier <= clock->steps[steps[earlier].thread];
}

static bool is_word(const struct step *step) {
    return !step->bulk && step->size <= 8 && step->at % step->size == 0;
}

/* Fills in the clocks, and marks the steps that race with a byte's latest write, or with a read
 * since then, however generously order is inferred. */
static void model(bool must_report[STEPS + 1]) {
    struct step threads[THREADS] = {0}, locks[LOCKS] = {0};
    struct {
        int write, reads[THREADS];
    } bytes[BYTES] = {0};
    for (int i = 1; i <= STEPS; i++) {
        struct step *step = &steps[i], *self = &threads[step->thread];
        self->surely.steps[step->thread] = self->possibly.steps[step->thread] = i;
        if (step->action == LOCK) {
            join(&self->surely, &locks[step->at].surely);
            join(&self->possibly, &locks[step->at].possibly);
        } else if (step->action == UNLOCK) {
            locks[step->at] = *self;
        }
        step->surely = self->surely;
        step->possibly = self->possibly;
        for (int at = step->at; at < step->at + step->size; at++) {
            int write = bytes[at].write, *reads = bytes[at].reads;
            /* A thread's second read of one write says nothing new. */
            if (step->action == WRITE || !reads[step->thread])
                must_report[i] |= !follows(&step->possibly, write);
            if (step->action == READ) {
                reads[step->thread] = i;
                if (write && is_word(step) && is_word(&steps[write]))
                    join(&self->possibly, &steps[write].possibly);
                continue;
            }
            for (int thread = 0; thread < THREADS; thread++) {
                must_report[i] |= !follows(&step->possibly, reads[thread]);
                reads[thread] = 0;
            }
            bytes[at].write = i;
        }
    }
}

static bool conflict(int earlier, int later) {
    const struct step *a = &steps[earlier], *b = &steps[later];
    return earlier < later && MAX(a->at, b->at) < MIN(a->at + a->size, b->at + b->size) &&
           (a->action == WRITE || b->action == WRITE);
}

static bool really_race(int earlier, int later) {
    return conflict(earlier, later) && !follows(&steps[later].surely, earlier);
}

static int step_of(const json_t *finding, size_t side) {
    json_t *event = json_array_get(json_object_get(finding, "events"), side), *frame;
    size_t index;
    json_array_foreach(json_object_get(event, "stack"), index, frame) {
        if (g_strcmp0(json_string_value(json_object_get(frame, "function")), "play") == 0)
            return (int)json_integer_value(json_object_get(frame, "line")) / LINES_PER_STEP + 1;
    }
    return 0;
}

static const char *script_until(int last) {
    GString *text = g_string_new(NULL);
    for (int i = MAX(last - 40, 1); i <= last; i++)
        g_string_append_printf(text, "%d: thread %d: %s\n", i, steps[i].thread,
                               statement(&steps[i]));
    return text->str;
}

Test(cells, every_race_is_reported_and_nothing_else) {
    for (uint32_t seed = 1; seed <= seed_count(24); seed++) {
        bool must_report[STEPS + 1] = {0};
        invent_script(g_rand_new_with_seed(seed));
        model(must_report);
        struct result result = monitor(build_script());
        cr_assert(report_is_complete(result.report));
        json_t *finding;
        size_t index;
        json_array_foreach(json_object_get(result.report, "findings"), index, finding) {
            if (!finding_is(finding, "data-race", NULL))
                continue;
            int earlier = step_of(finding, 0), later = step_of(finding, 1);
            /* A predicted race is by definition one that this run's lock order hid. */
            if (json_is_true(json_object_get(finding, "predicted"))) {
                cr_assert(later <= STEPS && conflict(earlier, later), "seed %u", seed);
                continue;
            }
            cr_assert(later <= STEPS && really_race(earlier, later),
                      "seed %u: %d and %d do not race\n%s", seed, earlier, later,
                      script_until(later));
            steps[later].reported = true;
        }
        for (int i = 1; i <= STEPS; i++)
            if (must_report[i] && !steps[i].reported)
                cr_assert_fail("seed %u: the race of step %d was missed\n%s", seed, i,
                               script_until(i));
    }
}
