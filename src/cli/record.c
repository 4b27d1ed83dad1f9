/* record.c: `unravel record`. */
#include "cli/command.h"
#include "cli/launch.h"

static int record(const struct options *options) {
    return launch(options, MONITOR_RECORD);
}

const struct command record_command = {
    .name = "record",
    .summary = "Run a program and keep a trace of it, by default in unravel.trace.",
    .example = "unravel record --level=full -o server.trace ./server",
    .operands = TAKES_PROGRAM,
    .option_groups = OPTIONS_OUTPUT | OPTIONS_LEVEL,
    .main = record,
};
