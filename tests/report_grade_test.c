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

Test(grade, inside_system_libraries) {
    static const struct module runtime = {"/usr/lib/libruntime.so.1", "", 0};
    struct finding *race = add_finding(FINDING_DATA_RACE, NULL);
    race->location = (struct location){.kind = LOCATION_UNKNOWN, .size = 4};
    for (unsigned i = 0; i < 2; i++)
        add_event(race, i ? &main_thread : &worker, "write",
                  frame_at((struct place){&runtime, i}, frame_at((struct place){0}, NULL)))
            ->access = ACCESS_WORD | ACCESS_WRITE;
    expect_grade(race, false, "absent");
    cr_expect_str_eq(
        written(NULL, REPORT_TEXT),
        "unravel: no errors in 2 threads; 1 note inside system libraries not shown.\n");
    event_at(race, 0)->access = ACCESS_WRITE;
    expect_grade(race, false, "error");
    race->location = (struct location){
        .kind = LOCATION_HEAP, .size = 4, .allocated_at = event_at(race, 0)->stack};
    expect_grade(race, false, "absent");
    race->location.allocated_at = frame_at((struct place){0}, race->location.allocated_at);
    expect_grade(race, false, "error");
    event_at(race, 1)->stack = frame_at((struct place){&runtime, 1}, NULL); /* its own thread */
    expect_grade(race, false, "absent");
}
