/* analyze.c: `unravel analyze`. A trace that cannot be read to its end is never called clean. */
#include <unistd.h>

#include "cli/command.h"
#include "cli/message.h"
#include "cli/reporter.h"
#include "trace/reader.h"

static int analyze(const struct options *options) {
    GError *error = NULL;
    struct reporter reporter;
    struct trace_summary trace;
    bool reported =
        reporter_open(&reporter, options, stdout, getpid(), &error) &&
        trace_read(options->operands[0], analyzer_sink(reporter.analyzer), &trace, &error) &&
        reporter_write(&reporter, &error);
    int status = reported ? reporter_status(&reporter, trace_status(options->operands[0], &trace))
                          : complain(error);
    if (reported && trace.level == LEVEL_SYNC)
        say("this trace has no memory accesses; to find data races, record with --level=full");
    reporter_clear(&reporter);
    return status;
}

const struct command analyze_command = {
    .name = "analyze",
    .summary = "Report the findings in a trace, without running the program.",
    .example = "unravel analyze --format=json unravel.trace",
    .operands = TAKES_TRACE,
    .option_groups = OPTIONS_REPORT,
    .main = analyze,
};
