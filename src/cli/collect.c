/* collect.c: `unravel collect`, which libunravel.so starts when it is preloaded with no launcher.
 * Invariant: the channel leaves CHANNEL_STARTING whatever goes wrong, since the program waits. */
#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/command.h"
#include "cli/message.h"
#include "cli/monitor.h"

#define OPTIONS_VARIABLE "UNRAVEL_OPTIONS"

static bool parse_environment(struct options *options, char ***words, GError **error) {
    g_autofree char *line = g_strconcat("collect ", g_getenv(OPTIONS_VARIABLE), NULL);
    int count;
    if (!g_shell_parse_argv(line, &count, words, NULL))
        return fail(error, "a quotation or an escape is not closed");
    if (!options_parse(options, collect_command.option_groups, true, count, *words, error))
        return false;
    if (options->help)
        return fail(error, "it takes the options that 'unravel run --help' lists");
    return !options->operands[0] || fail(error, "'%s' is not an option", options->operands[0]);
}

static int refuse(struct channel *channel, GError *error) {
    int status = complain(error);
    channel_set_state(channel, CHANNEL_REFUSED);
    return status;
}

/* What we inherited is the program's, and may be a pipe. All of our own is close-on-exec. */
static void close_inherited_descriptors(void) {
    g_autoptr(GDir) descriptors = g_dir_open("/proc/self/fd", 0, NULL);
    for (const char *name; descriptors && (name = g_dir_read_name(descriptors));) {
        int descriptor = (int)strtol(name, NULL, 10);
        if (descriptor > CHANNEL_COLLECT_FD && fcntl(descriptor, F_GETFD) == 0)
            close(descriptor);
    }
}

static int serve(struct channel *channel, const struct options *options) {
    GError *error = NULL;
    struct monitor monitor = {.job = MONITOR_COLLECT,
                              .options = options,
                              .channel = channel,
                              .pid = channel->verdict_pid};
    int status;
    if (monitor_open(&monitor, &error)) {
        /* Not sooner: until the channel opens, the library watches one of them for our death. */
        close_inherited_descriptors();
        status = monitor_follow(&monitor);
    } else {
        status = refuse(channel, error);
    }
    monitor_clear(&monitor);
    return status;
}

static int collect(const struct options *none G_GNUC_UNUSED) {
    GError *error = NULL;
    struct channel *channel = channel_map(CHANNEL_COLLECT_FD, &error);
    if (!channel) {
        if (fcntl(CHANNEL_COLLECT_FD, F_GET_SEALS) < 0) /* it is no memfd */
            g_prefix_error(&error, "collect is started by libunravel.so, not by hand: ");
        return complain(error);
    }
    g_auto(GStrv) words = NULL;
    struct options options = {0};
    bool parsed = parse_environment(&options, &words, &error);
    g_prefix_error(&error, OPTIONS_VARIABLE ": ");
    int status = parsed ? serve(channel, &options) : refuse(channel, error);
    options_clear(&options);
    return status;
}

const struct command collect_command = {
    .name = "collect",
    .operands = TAKES_ENVIRONMENT,
    .option_groups = OPTIONS_REPORT | OPTIONS_OUTPUT,
    .main = collect,
};
