/* run.c: `unravel run`. */
#include "cli/command.h"
#include "cli/launch.h"

static int run(const struct options *options) {
    return launch(options, MONITOR_RUN);
}

const struct command run_command = {
    .name = "run",
    .summary = "Run a program and report its races, deadlocks and misuse of threads.",
    .example = "unravel run ./server --port 8080",
    .operands = TAKES_PROGRAM,
    .option_groups = OPTIONS_REPORT | OPTIONS_OUTPUT,
    .main = run,
};
