/* Input beyond a limit is refused in little memory, and damage to a file is noticed. */
#include "support/programs.h"

#define CAPPED "ulimit -v 200000; "

static void assert_refused(struct result result, const char *words) {
    assert_status(result, 125);
    cr_assert(strstr(result.err, words), "no '%s' in: %s", words, result.err);
}

Test(limits, a_huge_file_is_refused_unread) {
    bash("echo 'unravel schedule 1' >huge; truncate -s 1T huge; unravel record -o t true");
    const char *const *commands = WORDS("info huge", "analyze --baseline=huge t", "merge huge",
                                        "analyze --suppressions=huge t");
    for (; *commands; commands++)
        assert_refused(bash(CAPPED "unravel $1", *commands), "huge: larger than the limit of");
}

Test(limits, an_endless_file_is_refused) {
    unravel("record", "-o", "t", "true");
    assert_refused(bash(CAPPED "unravel analyze --baseline=/dev/zero t"), "not a text file");
    assert_refused(bash(CAPPED "yes race:a | unravel analyze --suppressions=/dev/stdin t"),
                   "larger than the limit of 4 MiB");
}

Test(limits, running_out_of_memory_is_an_error_and_no_crash) {
    assert_refused(bash(CAPPED "(echo [; yes '{},' | head -c 20M) | unravel merge /dev/stdin"),
                   "out of memory");
}

Test(limits, a_schedule_cannot_repeat_its_modules_without_end) {
    assert_refused(bash("(echo unravel schedule 1; yes module a | head -5000) >s; unravel info s"),
                   "s:4098: a schedule has at most 4096 modules");
}

Test(traces, one_that_is_cut_gets_no_success_and_its_offset_is_named) {
    const char *program = compile("samples/stock_count_fixed.c", "");
    unravel("record", "--level=full", "-o", "whole", program);
    const char *const *commands =
        WORDS("analyze cut", "export cut", "explain cut", "explain cut -- $2", "replay cut -- $2");
    for (; *commands; commands++) {
        char *script = g_strconcat("head -c $1 whole >cut; unravel ", *commands, NULL);
        assert_refused(bash(script, "40", program), "only up to byte 16");
        assert_refused(bash(script, "-1", program), "only up to byte ");
    }
}

Test(checkpoints, survive_an_editor_but_not_a_change) {
    const char *program = compile("samples/last_seat_fixed.c", "");
    const char *resume =
        "unravel explore --exhaustive --no-reduction --runs=$1 --checkpoint=c \"$2\"";
    assert_status(bash(resume, "12", program), 0);
    bash("sed -i '1s/^/\\xef\\xbb\\xbf/; s/,\"/,\\r\\n  \"/g' c");
    assert_status(bash(resume, "1", program), 0);
    bash("sed -i 's/\"tickets\":/&7/; s/:70,/:7,/' c");
    assert_refused(bash(resume, "1", program), "checksum");
}
