/* reporter.c: the way from events to a written report, shared by every command that reports. */
#include "cli/reporter.h"

#include <unistd.h>

#include "base/error.h"
#include "cli/output.h"
#include "export/timeline.h"

static bool load_inputs(struct reporter *reporter, GError **error) {
    const struct options *options = reporter->options;
    if (options->suppressions->len > 0)
        reporter->suppressions = suppressions_new();
    for (guint i = 0; i < options->suppressions->len; i++)
        if (!suppressions_load(reporter->suppressions, options->suppressions->pdata[i], error))
            return false;
    for (guint i = 0; i < options->symbols->len; i++)
        if (!g_file_test(options->symbols->pdata[i], G_FILE_TEST_IS_DIR))
            return fail(error, "--symbols: %s is not a folder", (char *)options->symbols->pdata[i]);
    return !options->baseline || (reporter->baseline = baseline_load(options->baseline, error));
}

/* Opening /dev/stdout anew would empty a file that the shell has redirected it to. */
static bool is_shared_with_program(const char *path) {
    return is_same_regular_file(path, "/dev/stdout") || is_same_regular_file(path, "/dev/stderr");
}

bool reporter_open(struct reporter *reporter, const struct options *options, FILE *default_out,
                   pid_t pid, GError **error) {
    *reporter = (struct reporter){.options = options, .out = default_out};
    if (!load_inputs(reporter, error))
        return false;
    if (options->report) {
        reporter->path = output_name(options->report, pid);
        if (!output_spares_inputs(reporter->path, options, error))
            return false;
        reporter->appends = is_shared_with_program(reporter->path);
        reporter->out = fopen(reporter->path, reporter->appends ? "ae" : "we");
        if (!reporter->out)
            return fail_errno(error, "cannot write the report to %s", reporter->path);
    }
    reporter->analyzer = analyzer_new();
    analyzer_predict(reporter->analyzer);
    if (options->format == REPORT_HTML)
        reporter->timeline = timeline_new(reporter->analyzer);
    if (reporter->suppressions)
        analyzer_keep_callers_apart(reporter->analyzer);
    return true;
}

void reporter_clear(struct reporter *reporter) {
    if (reporter->path && reporter->out)
        fclose(reporter->out);
    g_free(reporter->path);
    suppressions_free(reporter->suppressions);
    baseline_free(reporter->baseline);
    g_clear_pointer(&reporter->timeline, timeline_free);
    g_clear_pointer(&reporter->analyzer, analyzer_free);
}

struct report *reporter_build(const struct reporter *reporter, const struct analysis *analysis) {
    const struct options *options = reporter->options;
    struct report_options grading = {.suppressions = reporter->suppressions,
                                     .baseline = reporter->baseline,
                                     .symbol_folders = (const char *const *)options->symbols->pdata,
                                     .timeline = reporter->timeline,
                                     .strict = options->strict};
    return report_build(analysis, &grading);
}

bool reporter_write(struct reporter *reporter, GError **error) {
    const struct analysis *analysis = analyzer_conclude(reporter->analyzer);
    size_t to_report = 1 + analysis->findings->len + analysis->unobserved->len;
    if (reporter->reported && reporter->path && !reporter->appends &&
        ftruncate(fileno(reporter->out), 0) == 0)
        rewind(reporter->out);
    else if (reporter->reported == to_report)
        return true;
    reporter->reported = to_report;
    return reporter_write_report(reporter, reporter_build(reporter, analysis), error);
}

bool reporter_write_report(struct reporter *reporter, struct report *report, GError **error) {
    reporter->errors = report_error_count(report);
    bool written = report_write(report, reporter->options->format, reporter->out, error);
    if (!written)
        g_prefix_error(error, "cannot write the report%s%s: ", reporter->path ? " to " : "",
                       reporter->path ? reporter->path : "");
    report_free(report);
    return written;
}

int reporter_status(const struct reporter *reporter, int otherwise) {
    return reporter->errors > 0 ? reporter->options->exit_code : otherwise;
}
