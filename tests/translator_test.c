/* The processor is the translator's oracle: random code must end in the same registers, defined
 * flags and memory under `unravel run` as it does natively. */
#include "support/programs.h"
#include "support/random_code.h"
#include "support/seeds.h"

enum { SEQUENCES = 100 };

/* The line begins with the function's name. */
static const char *function_of(const char *code, const char *line) {
    const char *start = strstr(code, g_strconcat(g_strndup(line, strcspn(line, " ")), ":", NULL));
    return start ? g_strndup(start, (size_t)(strstr(start, "pushfq") - start)) : "";
}

static void compare(uint32_t first_seed, const char *flags, const char *how) {
    for (uint32_t seed = first_seed; seed < first_seed + seed_count(2); seed++) {
        const char *code = random_code(seed, SEQUENCES);
        const char *program =
            compile("tests/programs/driven/run_sequences.c",
                    g_strjoin(" ", "-O1", flags, g_shell_quote(write_file("code.s", code)), NULL));
        struct result native = execute(program, how), translated = monitor(program, how);
        assert_status(native, 0);
        char **expected = g_strsplit(native.out, "\n", -1),
             **got = g_strsplit(translated.out, "\n", -1);
        cr_assert_gt(g_strv_length(expected), SEQUENCES);
        assert_status(translated, 0);
        for (; *expected; expected++, got++)
            if (g_strcmp0(*expected, *got) != 0)
                cr_assert_fail("seed %u\nnative:     %s\ntranslated: %s\n%s", seed, *expected, *got,
                               function_of(code, *expected));
        cr_assert(report_is_complete(translated.report));
    }
}

Test(translator, position_independent_code) {
    compare(10000, "-fpie -pie", "in-place");
}

/* This code is near the translations, so its rip-relative operands are rewritten differently. */
Test(translator, code_at_a_fixed_address) {
    compare(20000, "-fno-pie -no-pie -Wl,-Ttext-segment=0x20000000", "in-place");
}

Test(translator, generated_code) {
    compare(30000, "-fpie -pie", "copied");
}

Test(translator, generated_code_that_stays_writable) {
    compare(40000, "-fpie -pie", "writable");
}

Test(translator, code_that_signals_keep_interrupting) {
    compare(50000, "-fpie -pie", "signals");
}
