/* options.c: one table gives each option's name, help and meaning. A new option is a new row. */
#include "cli/options.h"

#include <getopt.h>

#include "base/error.h"
#include "cli/command.h"
#include "cli/message.h"
#include "explore/strategy.h"

/* Each reads `text` into the field of struct options that its row names. */
typedef bool reader(void *field, const char *text, GError **error);

static bool read_flag(void *field, const char *text G_GNUC_UNUSED, GError **error G_GNUC_UNUSED) {
    return *(bool *)field = true;
}

static bool read_path(void *field, const char *text, GError **error) {
    *(const char **)field = text;
    return *text || fail(error, "the name is empty");
}

static bool read_paths(void *field, const char *text, GError **error) {
    g_ptr_array_add(*(GPtrArray **)field, (char *)text);
    return read_path(&text, text, error);
}

/* The field is an enum, in the order of the names. */
static bool read_one_of(const char *const *names, void *field, const char *text, GError **error) {
    for (*(int *)field = 0; names[*(int *)field]; ++*(int *)field)
        if (g_str_equal(names[*(int *)field], text))
            return true;
    g_autofree char *all = g_strjoinv(", ", (char **)names);
    fail(error, "'%s' is none of %s", text, all);
    suggest(error, text, "", names);
    return false;
}

static bool read_format(void *field, const char *text, GError **error) {
    return read_one_of((const char *[]){REPORT_FORMAT_NAMES, NULL}, field, text, error);
}

static bool read_status(void *field, const char *text, GError **error) {
    guint64 status;
    if (!g_ascii_string_to_unsigned(text, 10, 0, UINT8_MAX, &status, NULL))
        return fail(error, "'%s' is not a number from 0 to 255", text);
    *(int *)field = (int)status;
    return true;
}

static bool read_level(void *field, const char *text, GError **error) {
    bool full = g_str_equal(text, "full");
    *(enum level *)field = full ? LEVEL_FULL : LEVEL_SYNC;
    return full || g_str_equal(text, "sync") || fail(error, "'%s' is neither sync nor full", text);
}

static bool read_selection(void *field, const char *text, GError **error) {
    struct selection *selection = field;
    bool hex = g_str_has_prefix(text, "0x");
    selection->active = g_ascii_string_to_unsigned(hex ? text + 2 : text, hex ? 16 : 10, 0,
                                                   UINT64_MAX, &selection->value, NULL);
    return selection->active || fail(error, "'%s' is not a number", text);
}

static bool read_step(void *field, const char *text, GError **error) {
    struct selection *step = field;
    g_auto(GStrv) pieces = g_strsplit(text, ".", 2);
    return read_selection(&step[0], pieces[0] ?: "", error) &&
           (!pieces[1] || read_selection(&step[1], pieces[1], error));
}

static bool read_seconds(void *field, const char *text, GError **error) {
    char *end;
    double seconds = g_ascii_strtod(text, &end);
    if (end == text || *end || !(seconds >= 0 && seconds < 1e10))
        return fail(error, "'%s' is not a number of seconds", text);
    *(uint64_t *)field = (uint64_t)(seconds * 1e6 + 0.25) * 1000;
    return true;
}

static bool read_size(void *field, const char *text, GError **error) {
    static const char units[] = "KMG";
    char *end;
    guint64 count = g_ascii_strtoull(text, &end, 10);
    const char *unit = *end ? strchr(units, g_ascii_toupper(*end)) : NULL;
    unsigned shift = unit ? 10 * (unit - units + 1) : 0;
    *(uint64_t *)field = count << shift;
    return (g_ascii_isdigit(*text) && !end[unit != NULL] && count <= UINT64_MAX >> 1 >> shift &&
            count << shift >= 128 << 10) ||
           fail(error, "'%s' is not a size of at least 128K, such as 50M or 2G", text);
}

static bool read_kinds(void *field, const char *text, GError **error) {
#define AS_NAME(id, tag, name, traits) name,
#define AS_TAG(id, tag, name, traits) tag,
    static const char *const names[] = {EVENT_KINDS(AS_NAME) NULL};
    static const uint8_t tags[] = {EVENT_KINDS(AS_TAG)};
    struct kind_selection *selection = field;
    g_auto(GStrv) words = g_strsplit(text, ",", -1);
    for (char **word = words; *word; word++) {
        size_t i = 0;
        while (i < G_N_ELEMENTS(tags) && !g_str_equal(names[i], *word))
            i++;
        if (i == G_N_ELEMENTS(tags)) {
            fail(error, "'%s' is not a kind of event", *word);
            suggest(error, *word, "", names);
            return false;
        }
        selection->active = selection->wanted[tags[i]] = true;
    }
    return selection->active || fail(error, "no kind is named");
}

static bool read_strategy(void *field, const char *text, GError **error) {
#define AS_STRATEGY_NAME(id, name) name,
    return read_one_of((const char *[]){STRATEGIES(AS_STRATEGY_NAME) NULL}, field, text, error);
}

static bool read_memory_model(void *field, const char *text, GError **error) {
    return read_one_of((const char *[]){MEMORY_MODEL_NAMES, NULL}, field, text, error);
}

static bool read_shard(void *field, const char *text, GError **error) {
    enum { SHARDS_MAX = 1 << 20 };
    struct shard *shard = field;
    g_auto(GStrv) parts = g_strsplit(text, "/", -1);
    return (g_strv_length(parts) == 2 &&
            g_ascii_string_to_unsigned(parts[1], 10, 1, SHARDS_MAX, &shard->count, NULL) &&
            g_ascii_string_to_unsigned(parts[0], 10, 1, shard->count, &shard->index, NULL)) ||
           fail(error, "'%s' is not I/N with I from 1 to N", text);
}

static bool read_stop(void *field, const char *text, GError **error) {
    return (*(bool *)field = g_str_equal(text, "race")) || g_str_equal(text, "failure") ||
           fail(error, "'%s' is neither failure nor race", text);
}

#define FIELD(name) offsetof(struct options, name)

static const struct option_row {
    const char *name;
    char letter;
    unsigned group; /* 0: every command */
    const char *value;
    reader *read;
    size_t field;
    const char *help;
} rows[] = {
    {"output", 'o', OPTIONS_OUTPUT, "FILE", read_path, FIELD(output),
     "keep the trace in FILE; %p stands for the pid"},
    {"level", 0, OPTIONS_LEVEL, "sync|full", read_level, FIELD(level),
     "threads and locks only (the default), or memory too"},
    {"max-size", 0, OPTIONS_LEVEL, "SIZE", read_size, FIELD(max_size),
     "keep only the latest part of the run, in SIZE bytes, K, M or G"},
    {"serial", 0, OPTIONS_LEVEL, NULL, read_flag, FIELD(serial),
     "run one thread at a time, and keep an exact schedule"},
    {"seed", 0, OPTIONS_SEED, "N", read_selection, FIELD(seed),
     "make the same random choices again"},
    {"output", 'o', OPTIONS_REPLAY, "FILE", read_path, FIELD(output),
     "save the exact schedule in FILE"},
    {"loose", 0, OPTIONS_REPLAY, NULL, read_flag, FIELD(loose),
     "carry a schedule over to a rebuilt program"},
    {"gdb", 0, OPTIONS_REPLAY, NULL, read_flag, FIELD(gdb),
     "stop at the failure, and start gdb there"},
    {"step", 0, OPTIONS_REPLAY, "N", read_step, FIELD(step),
     "with --gdb, stop before this step of explain instead"},
    {"confirm", 0, OPTIONS_REPLAY, "ID", read_path, FIELD(confirm),
     "run the order that shows this predicted race of a trace"},
    {"finding", 0, OPTIONS_REPLAY, "ID", read_path, FIELD(finding),
     "with --gdb, stop where this finding comes about"},
    {"gdb-arg", 0, OPTIONS_REPLAY, "WORD", read_paths, FIELD(gdb_arguments),
     "pass WORD on to gdb; may be repeated"},
    {"time", 0, OPTIONS_REPLAY, "SECONDS", read_seconds, FIELD(time),
     "search this long for a trace's outcome (60)"},
    {"patience", 0, OPTIONS_REPLAY, "SECONDS", read_seconds, FIELD(patience),
     "give up on a run that gets no further for this long (60)"},
    {"output", 'o', OPTIONS_EXPLORE, "FILE", read_path, FIELD(output),
     "save the failing schedule in FILE"},
    {"runs", 0, OPTIONS_EXPLORE, "N", read_selection, FIELD(explore.runs), "stop after N runs"},
    {"time", 0, OPTIONS_EXPLORE, "SECONDS", read_seconds, FIELD(time),
     "stop after this long (with no limit given: 10000 runs or 60)"},
    {"strategy", 0, OPTIONS_EXPLORE, "NAME", read_strategy, FIELD(explore.strategy),
     "portfolio (the default), random, pct, pos, surw, hold or reverse"},
    {"memory-model", 0, OPTIONS_EXPLORE, "NAME", read_memory_model, FIELD(explore.memory_model),
     "c11 for wrapped atomics (the default), tso for x86, or sc"},
    {"stop-at", 0, OPTIONS_EXPLORE, "WHAT", read_stop, FIELD(explore.stops_at_race),
     "failure (the default), or also race"},
    {"keep-going", 0, OPTIONS_EXPLORE, NULL, read_flag, FIELD(explore.keep_going),
     "go on after a failure, and count the distinct outcomes"},
    {"early-wakes", 0, OPTIONS_EXPLORE, "N", read_selection, FIELD(explore.early_wakes),
     "needless timeouts and wake-ups in a run (3; exhaustive: 1)"},
    {"max-steps", 0, OPTIONS_EXPLORE, "N", read_selection, FIELD(explore.max_steps),
     "cut a run short at N steps (5000000; exhaustive: 20000)"},
    {"max-threads", 0, OPTIONS_EXPLORE, "N", read_selection, FIELD(explore.max_threads),
     "cut a run short past N threads"},
    {"patience", 0, OPTIONS_EXPLORE, "SECONDS", read_seconds, FIELD(patience),
     "call a run hung once it gets no further for this long (10)"},
    {"exhaustive", 0, OPTIONS_EXPLORE, NULL, read_flag, FIELD(explore.exhaustive),
     "visit every schedule within the bounds"},
    {"preemptions", 0, OPTIONS_EXPLORE, "N", read_selection, FIELD(explore.preemptions),
     "with --exhaustive, at most N in a run"},
    {"no-reduction", 0, OPTIONS_EXPLORE, NULL, read_flag, FIELD(explore.no_reduction),
     "with --exhaustive, visit equivalent orders too"},
    {"checkpoint", 0, OPTIONS_EXPLORE, "FILE", read_path, FIELD(explore.checkpoint),
     "with --exhaustive, keep the place in FILE and resume from it"},
    {"jobs", 0, OPTIONS_EXPLORE, "N", read_selection, FIELD(explore.jobs),
     "run N copies of the program at once"},
    {"shard", 0, OPTIONS_EXPLORE, "I/N", read_shard, FIELD(explore.shard),
     "do the Ith of N parts, for unravel merge"},
    {"format", 0, OPTIONS_MERGE, "FORMAT", read_format, FIELD(format),
     "text (the default) or json"},
    {"report", 0, OPTIONS_MERGE, "FILE", read_path, FIELD(report), "write the report to FILE"},
    {"format", 0, OPTIONS_REPORT, "FORMAT", read_format, FIELD(format),
     "text (the default), json, sarif or html"},
    {"format", 0, OPTIONS_EXPORT, "perfetto|std", read_path, FIELD(export_format),
     "for Perfetto's viewer (the default), or for RAPID"},
    {"all", 0, OPTIONS_EXPLAIN, NULL, read_flag, FIELD(all), "show every step, folding none"},
    {"port", 0, OPTIONS_LAB, "N", read_selection, FIELD(port),
     "listen on this port of 127.0.0.1 instead of a free one"},
    {"report", 0, OPTIONS_REPORT, "FILE", read_path, FIELD(report),
     "write the report to FILE; %p stands for the pid"},
    {"suppressions", 0, OPTIONS_REPORT, "FILE", read_paths, FIELD(suppressions),
     "hide the findings that match a rule in FILE; may be repeated"},
    {"baseline", 0, OPTIONS_REPORT, "REPORT", read_paths, FIELD(baselines),
     "pass the findings of a JSON report, or a folder of them; may be repeated"},
    {"symbols", 0, OPTIONS_REPORT | OPTIONS_EXPORT | OPTIONS_EXPLAIN | OPTIONS_LAB, "DIR",
     read_paths, FIELD(symbols), "also look in DIR for binaries and debug files; may be repeated"},
    {"strict", 0, OPTIONS_REPORT | OPTIONS_MERGE, NULL, read_flag, FIELD(strict),
     "count notes as errors"},
    {"exit-code", 0, OPTIONS_REPORT | OPTIONS_MERGE, "N", read_status, FIELD(exit_code),
     "exit with N instead of 66 when there are errors"},
    {"process", 0, OPTIONS_FILTER, "N", read_selection, FIELD(process), "only this process"},
    {"thread", 0, OPTIONS_FILTER, "N", read_selection, FIELD(thread),
     "only this thread's events, and hand-overs from it"},
    {"object", 0, OPTIONS_FILTER, "ADDRESS", read_selection, FIELD(object),
     "only events on this object, or on memory that holds it"},
    {"kind", 0, OPTIONS_FILTER, "KIND,...", read_kinds, FIELD(kinds), "only these kinds of event"},
    {"since", 0, OPTIONS_FILTER, "SECONDS", read_seconds, FIELD(since),
     "only from this long after the start"},
    {"until", 0, OPTIONS_FILTER, "SECONDS", read_seconds, FIELD(until),
     "only up to this long after the start"},
    {"help", 'h', 0, NULL, read_flag, FIELD(help), "show this help"},
};

enum { ROW_COUNT = G_N_ELEMENTS(rows), FIRST_ROW_CODE = 256 };

static bool applies(const struct option_row *row, unsigned groups) {
    return row->group == 0 || row->group & groups;
}

static int code_of(const struct option_row *row) {
    return row->letter ? row->letter : FIRST_ROW_CODE + (int)(row - rows);
}

static const struct option_row *row_of(int code, unsigned groups) {
    for (const struct option_row *row = rows; row < rows + ROW_COUNT; row++)
        if (applies(row, groups) && code_of(row) == code)
            return row;
    return NULL;
}

/* The word that holds an unknown letter may be a long option with a dash too few. */
static const char *find_one_dash_word(char *const *argv) {
    for (argv++; *argv; argv++)
        if ((*argv)[0] == '-' && (*argv)[1] == (char)optopt && (*argv)[2])
            return *argv;
    return NULL;
}

/* Says why getopt_long() refused an option. */
static bool refuse(char *const *argv, unsigned groups, GError **error) {
    const struct option_row *row = row_of(optopt, groups);
    if (row)
        return fail(error, "--%s %s", row->name, row->value ? "needs a value" : "takes no value");
    const char *word = optopt ? find_one_dash_word(argv) : argv[optind - 1];
    if (!word)
        return fail(error, "unknown option -%c", optopt);
    const char *names[ROW_COUNT + 1] = {0}, **next = names;
    for (row = rows; row < rows + ROW_COUNT; row++)
        if (applies(row, groups))
            *next++ = row->name;
    g_autofree char *name = g_strndup(word, strcspn(word, "="));
    fail(error, "unknown option %s", name);
    suggest(error, name + strspn(name, "-"), "--", names);
    return false;
}

bool options_parse(struct options *options, unsigned groups, bool stop_at_operand, int argc,
                   char **argv, GError **error) {
    *options = (struct options){.suppressions = g_ptr_array_new_null_terminated(1, NULL, true),
                                .baselines = g_ptr_array_new_null_terminated(1, NULL, true),
                                .symbols = g_ptr_array_new_null_terminated(1, NULL, true),
                                .gdb_arguments = g_ptr_array_new_null_terminated(1, NULL, true),
                                .exit_code = EXIT_FINDINGS,
                                .level = LEVEL_SYNC,
                                .until = UINT64_MAX};
    struct option longs[ROW_COUNT + 1] = {0}, *next = longs;
    g_autoptr(GString) letters = g_string_new(stop_at_operand ? "+:" : ":");
    for (const struct option_row *row = rows; row < rows + ROW_COUNT; row++) {
        if (!applies(row, groups))
            continue;
        *next++ = (struct option){row->name, row->value != NULL, NULL, code_of(row)};
        if (row->letter)
            g_string_append_printf(letters, "%c%s", row->letter, row->value ? ":" : "");
    }
    optind = 0;
    for (int code; (code = getopt_long(argc, argv, letters->str, longs, NULL)) != -1;) {
        const struct option_row *row = row_of(code, groups);
        if (!row)
            return refuse(argv, groups, error);
        if (!row->read((char *)options + row->field, optarg, error)) {
            g_prefix_error(error, "--%s: ", row->name);
            return false;
        }
    }
    options->operands = argv + optind;
    return true;
}

void options_clear(struct options *options) {
    g_clear_pointer(&options->suppressions, g_ptr_array_unref);
    g_clear_pointer(&options->baselines, g_ptr_array_unref);
    g_clear_pointer(&options->symbols, g_ptr_array_unref);
    g_clear_pointer(&options->gdb_arguments, g_ptr_array_unref);
}

void options_print_help(unsigned groups) {
    for (const struct option_row *row = rows; row < rows + ROW_COUNT; row++) {
        if (!applies(row, groups))
            continue;
        char letter[] = {'-', row->letter, ',', '\0'};
        g_autofree char *form = g_strjoin("=", row->name, row->value, NULL);
        printf("  %3s --%-18s %s\n", row->letter ? letter : "", form, row->help);
    }
}
