/* The table by which a race between aligned moves is an error, a note or nothing. */
#include "report_findings.h"

TestSuite(grade, .init = start_analysis);

static void expect_grade(struct finding *race, bool on_flag, const char *severity) {
    race->on_flag = on_flag;
    g_ptr_array_set_size(analysis.findings, 0);
    g_ptr_array_add(analysis.findings, race);
    expect_value(written(NULL, REPORT_JSON), "findings/0/severity", severity);
}

Test(grade, with_debug_information) {
    struct library *library = library_build("gcc -g -O2", PROGRAMS "/shapes.c", "a.so");
    expect_grade(add_race(library, "plain_write", "plain_read", "count", 0), true, "error");
    expect_grade(add_race(library, "builtin_store", "object_macro", "word", 0), true, "absent");
    expect_grade(add_race(library, "nested_macro", "macro_load", NULL, 8), false, "absent");
    expect_grade(add_race(library, "plain_argument", "implicit_load", NULL, 0), false, "absent");
}

Test(grade, atomic_against_plain) {
    struct library *library = library_build("gcc -g -O2", PROGRAMS "/shapes.c", "a.so");
    expect_grade(add_race(library, "builtin_store", "plain_word", "word", 0), true, "error");
    expect_text(reported("findings/0/message"),
                "an atomic write in builtin_store and a plain read in plain_word");
}

Test(grade, bulk_access_races_even_with_an_atomic) {
    struct library *library = library_build("gcc -g -O2", PROGRAMS "/shapes.c", "a.so");
    struct finding *race = add_race(library, "explicit_load", "explicit_load", "ready", 0);
    event_at(race, 1)->access = ACCESS_WRITE;
    expect_grade(race, true, "error");
}

static void check_without_evidence(const char *compiler) {
    shell("cp '" PROGRAMS "'/shapes.[ch] .");
    struct library *library = library_build(compiler, "shapes.c", "a.so");
    if (strstr(compiler, "-DLOST"))
        shell("rm shapes.c");
    struct finding *race = add_race(library, "plain_write", "plain_read", "count", 0);
    expect_grade(race, false, "error");
    expect_text(reported("findings/0/message"), "relaxed atomics");
    expect_grade(race, true, "note");
    cr_expect_eq(error_count((struct report_options){0}), 0);
    cr_expect_eq(error_count((struct report_options){.strict = true}), 1);
}

Test(grade, stripped) {
    check_without_evidence("gcc -s -O2");
}

Test(grade, dwarf_4) {
    check_without_evidence("gcc -gdwarf-4 -O2");
}

Test(grade, without_source) {
    check_without_evidence("gcc -g -O2 -DLOST");
}

Test(grade, an_atomic_type_needs_no_source) {
    shell("cp '" PROGRAMS "'/shapes.[ch] .");
    struct library *library = library_build("gcc -g -O2", "shapes.c", "a.so");
    shell("rm shapes.c");
    struct finding *race = add_race(library, "explicit_load", "explicit_load", "ready", 0);
    event_at(race, 0)->access |= ACCESS_WRITE;
    expect_grade(race, false, "absent");
    expect_grade(add_race(library, "plain_argument", "implicit_load", NULL, 0), false, "absent");
}

enum { LOAD = ACCESS_WORD, STORE = ACCESS_WORD | ACCESS_WRITE };
static const struct module shared = {"/usr/lib/libshared.so.1", "", 0};

/* A store and a load by the library at `offset`, on a block of its own, for two calls. */
static struct finding *add_library_race(const struct module *module, uint64_t offset) {
    struct finding *race = add_finding(FINDING_DATA_RACE, NULL);
    for (unsigned i = 0; i < 2; i++)
        add_event(
            race, i ? &main_thread : &worker, i ? "read" : "write",
            frame_at((struct place){module, offset + i}, frame_at((struct place){NULL, i}, NULL)))
            ->access = i ? LOAD : STORE;
    race->location = (struct location){.kind = LOCATION_HEAP,
                                       .address = offset,
                                       .size = 4,
                                       .allocated_at = event_at(race, 0)->stack};
    return race;
}

Test(grade, one_word_inside_a_library) {
    struct finding *race = add_library_race(&shared, 8);
    expect_grade(race, false, "note");
    expect_grade(race, true, "absent");
    cr_expect_str_eq(
        written(NULL, REPORT_TEXT),
        "unravel: no errors in 2 threads; 1 race inside system libraries not shown.\n");
    race->rewritten = true;
    expect_grade(race, true, "error");
    race->rewritten = false;
    race->location.allocated_at = race->location.allocated_at->caller; /* the program's */
    expect_grade(race, false, "error");
}

Test(grade, several_words_between_two_calls_of_a_library) {
    add_library_race(&shared, 8)->on_flag = true;
    add_library_race(&shared, 16);
    cr_expect_eq(error_count((struct report_options){0}), 1);
}

Test(grade, on_a_thread_that_runs_only_a_library) {
    struct finding *race = add_library_race(&shared, 8);
    event_at(race, 1)->stack = frame_at((struct place){&shared, 1}, NULL);
    expect_grade(race, false, "absent");
    event_at(race, 0)->access = ACCESS_WRITE;
    expect_grade(race, false, "error");
}

Test(grade, inside_an_openmp_runtime) {
    static const struct module openmp = {"/opt/gcc/libgomp.so.1", "", 0};
    struct finding *race = add_library_race(&openmp, 8);
    event_at(race, 0)->access = ACCESS_WRITE | ACCESS_FREE;
    expect_grade(race, false, "absent");
    event_at(race, 1)->stack = event_at(race, 1)->stack->caller;
    expect_grade(race, false, "error");
}
