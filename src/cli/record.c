/* record.c: `unravel record`. */
#include <unistd.h>

#include "base/error.h"
#include "cli/command.h"
#include "cli/launch.h"
#include "cli/message.h"
#include "cli/output.h"
#include "cli/serial.h"
#include "replay/preempt.h"

static struct schedule *run_serially(const struct options *options, GError **error) {
    struct session_options running = {.interrupted = serial_catch_interrupts()};
    struct session *session = launch_session(options->operands, running, error);
    uint64_t seed = options->seed.active ? options->seed.value : g_random_int();
    struct schedule *schedule =
        session ? preempt_run(session, seed, serial_epoch(), running.interrupted, error) : NULL;
    session_close(session);
    return schedule;
}

static int record_serially(const struct options *options) {
    GError *error = NULL;
    struct output file;
    struct schedule *schedule = output_name(&file, OUTPUT_SCHEDULE, options, getpid(), NULL, &error)
                                    ? run_serially(options, &error)
                                    : NULL;
    bool saved = schedule && output_save_schedule(&file, schedule, &error);
    int status = saved ? serial_status(schedule->outcome) : complain(error);
    if (saved) {
        g_autofree char *command = command_line("replay", file.path, options->operands);
        if (schedule->outcome.end == SCHEDULE_DEADLOCK)
            say("the program was ended, since none of its threads could ever go on");
        say("the schedule is saved; replay it with: %s", command);
    }
    schedule_free(schedule);
    g_free(file.path);
    return status;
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
