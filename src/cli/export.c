/* export.c: `unravel export`. Writes a trace to standard output, for another tool. */
#include "export/export.h"

#include "base/error.h"
#include "cli/command.h"
#include "cli/message.h"

static int export(const struct options *options) {
    const char *path = options->operands[0], *format = options->export_format ?: "perfetto";
    struct trace_summary trace;
    GError *error = NULL;
    bool exported;
    if (g_str_equal(format, "perfetto"))
        exported = export_perfetto(path, (const char *const *)options->symbols->pdata, stdout,
                                   &trace, &error);
    else if (g_str_equal(format, "std"))
        exported = export_std(path, stdout, &trace, &error);
    else
        exported = fail(&error, "--format: '%s' is neither perfetto nor std", format);
    if (!exported)
        return complain(error);
    int status = finish_output(0);
    return status ? status : trace_status(path, &trace);
}

const struct command export_command = {
    .name = "export",
    .summary = "Convert a trace for Perfetto or RAPID.",
    .example = "unravel export --format=perfetto unravel.trace > trace.json",
    .operands = TAKES_TRACE,
    .option_groups = OPTIONS_EXPORT,
    .streams_output = true,
    .main = export,
};
