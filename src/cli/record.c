/* record.c: `unravel record`. */
#include <unistd.h>

#include "base/error.h"
#include "cli/command.h"
#include "cli/launch.h"
#include "cli/message.h"
#include "cli/output.h"
#include "cli/serial.h"
#include "replay/preempt.h"

/* Creates the file before the run, so that a mistake shows before any work is done. */
static bool create_output(const struct options *options, char **path, GError **error) {
    *path = options->output ? output_name(options->output, getpid()) : NULL;
    if (*path && !output_spares_inputs(*path, options, error))
        return false;
    int descriptor = output_create(path, "schedule");
    if (descriptor < 0)
        return fail_errno(error, "cannot write the schedule to %s", *path);
    close(descriptor);
    return true;
}

static int record_serially(const struct options *options) {
    GError *error = NULL;
    g_autofree char *path = NULL;
    struct session_options running = {.interrupted = serial_catch_interrupts()};
    struct session *session = launch_session(options->operands, running, &error);
    uint64_t seed = options->seed.active ? options->seed.value : g_random_int();
    struct schedule *schedule =
        session && create_output(options, &path, &error)
            ? preempt_run(session, seed, serial_epoch(), running.interrupted, &error)
            : NULL;
    session_close(session);
    if (!schedule)
        return complain(error);
    struct schedule_outcome outcome = schedule->outcome;
    bool saved = schedule_save(schedule, path, &error);
    schedule_free(schedule);
    if (!saved)
        return complain(error);
    g_autofree char *command = serial_replay_command(path, options->operands);
    if (outcome.end == SCHEDULE_DEADLOCK)
        say("the program was ended, since none of its threads could ever go on");
    say("the schedule is saved; replay it with: %s", command);
    return serial_status(outcome);
}

static bool check_options(const struct options *options, GError **error) {
    if (options->seed.active && !options->serial)
        return fail(error, "--seed needs --serial");
    if (options->max_size && (options->serial || options->level != LEVEL_SYNC))
        return fail(error, "--max-size is for the sync level alone, since races and schedules "
                           "cannot be judged from a part of a run");
    return true;
}

static int record(const struct options *options) {
    GError *error = NULL;
    if (!check_options(options, &error))
        return complain(error);
    return options->serial ? record_serially(options) : launch(options, MONITOR_RECORD);
}

const struct command record_command = {
    .name = "record",
    .summary = "Run a program and keep a trace of it, by default in unravel.trace.",
    .example = "unravel record --level=full -o server.trace ./server",
    .operands = TAKES_PROGRAM,
    .option_groups = OPTIONS_OUTPUT | OPTIONS_LEVEL | OPTIONS_SEED,
    .main = record,
};
