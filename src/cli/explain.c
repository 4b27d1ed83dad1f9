/* explain.c: `unravel explain`. The order that went wrong, and why, on standard output. */
#include <inttypes.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/command.h"
#include "cli/launch.h"
#include "cli/message.h"
#include "cli/serial.h"
#include "explain/print.h"
#include "explain/replayed.h"

enum { DEFAULT_COLUMNS = 120, FINDINGS_SHOWN = 2, LAST_LINE_MAX = 300 };

struct explanation {
    const struct options *options;
    struct story *story;
    struct trace_summary trace;
    char *last_output; /* the program's last line, or NULL */
};

static char *last_line(struct session *session, int descriptor) {
    g_autoptr(GBytes) output = session_output(session, descriptor);
    size_t end;
    const char *text = g_bytes_get_data(output, &end);
    while (end && g_ascii_isspace(text[end - 1]))
        end--;
    size_t start = end;
    while (start && end - start < LAST_LINE_MAX && text[start - 1] != '\n')
        start--;
    const char *assertion =
        end ? memmem(text + start, end - start, ": Assertion ", strlen(": Assertion ")) : NULL;
    if (assertion) /* the story already says where */
        start = assertion + strlen(": ") - text;
    return end ? g_strndup(text + start, end - start) : NULL;
}

static bool read_replay(struct explanation *explanation, GError **error) {
    const struct options *options = explanation->options;
    struct session *session = launch_hidden_session(options->program, REPLAY_PATIENCE_MS, error);
    const volatile sig_atomic_t *interrupted = serial_catch_interrupts();
    struct schedule *schedule = session ? schedule_obtain(options->operands[0], session,
                                                          interrupted, &explanation->trace, error)
                                        : NULL;
    g_autoptr(GArray) watched = schedule ? sites_worth_watching(session, schedule) : NULL;
    bool told = schedule && story_of_replay(explanation->story, session, schedule, watched,
                                            (struct event_sink){0}, error);
    if (*interrupted) {
        g_clear_error(error);
        told = fail(error, "the replay was interrupted");
    }
    if (told)
        explanation->last_output =
            last_line(session, STDERR_FILENO) ?: last_line(session, STDOUT_FILENO);
    schedule_free(schedule);
    session_close(session);
    return told;
}

static bool read_story(struct explanation *explanation, GError **error) {
    const char *path = explanation->options->operands[0];
    struct story *story = explanation->story;
    if (story->source == STORY_REPLAY)
        return read_replay(explanation, error);
    if (story->source == STORY_TRACE)
        return story_of_trace(story, path, &explanation->trace, error);
    struct schedule *schedule = schedule_load(path, error);
    if (schedule)
        story_of_schedule(story, schedule);
    schedule_free(schedule);
    return schedule;
}

static void print_findings(GString *out, const struct report *report, struct page_size size) {
    for (guint i = 0; i < MIN(report->errors, FINDINGS_SHOWN); i++)
        print_paragraph(out, NULL, ((struct report_finding *)report->findings->pdata[i])->message,
                        size);
    if (report->errors > FINDINGS_SHOWN)
        g_string_append_printf(out, "'unravel analyze' or 'unravel replay' lists all %u errors.\n",
                               report->errors);
}

static void print(const struct explanation *explanation, const struct report *report) {
    struct story *story = explanation->story;
    struct winsize terminal = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal);
    struct page_size size = {terminal.ws_col ?: DEFAULT_COLUMNS, !explanation->options->all,
                             report_wants_colour(stdout)};
    struct cause cause = cause_find(story, report);
    g_autoptr(GString) out = g_string_new(NULL);
    story_print_steps(out, story, size);
    g_string_append_c(out, '\n');
    print_paragraph(out, NULL, cause.ending, size);
    if (explanation->last_output)
        print_paragraph(out, "Its last output", explanation->last_output, size);
    if (cause.text->len)
        print_paragraph(g_string_append_c(out, '\n'), cause.title, cause.text->str, size);
    if (!cause.title)
        print_findings(out, report, size);
    for (guint i = 0; i < report->unobserved->len; i++)
        print_paragraph(out, "Not observed", report->unobserved->pdata[i], size);
    const GPtrArray *remarks = symbols_remarks(story->describer.report->symbols);
    for (guint i = 0; i < remarks->len; i++)
        print_paragraph(out, NULL, remarks->pdata[i], size);
    if (story->source != STORY_REPLAY)
        g_string_append(out, "\nFor values and the cause, name the program: unravel explain FILE "
                             "-- PROGRAM\n");
    fputs(out->str, stdout);
    cause_clear(&cause);
}

static int explain(const struct options *options) {
    const char *path = options->operands[0];
    struct report_options naming = {.symbol_folders = (const char *const *)options->symbols->pdata};
    struct report *names = report_blank(naming.symbol_folders);
    enum story_source source = options->program[0]      ? STORY_REPLAY
                               : schedule_is_file(path) ? STORY_SCHEDULE
                                                        : STORY_TRACE;
    struct explanation explanation = {options, story_new(source, names), .trace.whole = true};
    GError *error = NULL;
    int status;
    if (read_story(&explanation, &error)) {
        struct report *report =
            report_build(analyzer_conclude(explanation.story->analyzer), &naming);
        print(&explanation, report);
        report_free(report);
        status = finish_output(0) ?: trace_status(path, &explanation.trace);
    } else {
        status = complain(error);
    }
    g_free(explanation.last_output);
    story_free(explanation.story);
    report_free(names);
    return status;
}

const struct command explain_command = {
    .name = "explain",
    .summary = "Show the order in a schedule or a trace, and say why it failed.",
    .example = "unravel explain failing.schedule -- ./test",
    .operands = TAKES_FILE,
    .option_groups = OPTIONS_EXPLAIN,
    .main = explain,
};
