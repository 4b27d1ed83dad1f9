/* lab.c: `unravel lab`. Prints the page's address, and serves it until interrupted. */
#include "base/error.h"
#include "cli/command.h"
#include "cli/launch.h"
#include "cli/message.h"
#include "cli/serial.h"
#include "lab/http.h"
#include "symbols/names.h"

static int serve(const struct options *options, const char *file, char **program) {
    const volatile sig_atomic_t *interrupted = serial_catch_interrupts();
    GError *error = NULL;
    struct session *session = launch_hidden_session(program, LAB_PATIENCE_MS, &error);
    struct lab *lab = session ? lab_new(session, file, (const char *const *)options->symbols->pdata,
                                        interrupted, &error)
                              : NULL;
    struct http *http =
        lab ? http_open(lab, name_of_file(program[0]), options->port.value, &error) : NULL;
    if (http) {
        signal(SIGPIPE, SIG_IGN);
        say("the lab is open at this address until you press Ctrl-C:");
        puts(http_address(http));
    }
    int status = http ? finish_output(0) : complain(error);
    while (!status && !*interrupted)
        http_serve(http);
    http_close(http);
    lab_free(lab);
    session_close(session);
    return status;
}

static int open_lab(const struct options *options) {
    char **words = options->operands;
    bool has_file = !g_str_equal(words[-1], "--") && g_strcmp0(words[1], "--") == 0;
    GError *error = NULL;
    if (options->port.value > UINT16_MAX)
        fail(&error, "--port must be at most %d", UINT16_MAX);
    else if (has_file && !words[2])
        fail(&error, "lab needs a program, as in: %s", lab_command.example);
    return error ? complain(error)
                 : serve(options, has_file ? words[0] : NULL, words + 2 * has_file);
}

const struct command lab_command = {
    .name = "lab",
    .summary = "Step, rewind and steer a program's threads in a browser.",
    .example = "unravel lab -- ./program",
    .usage = "[FILE] -- PROGRAM [ARGUMENT...]",
    .operands = TAKES_PROGRAM,
    .option_groups = OPTIONS_LAB,
    .main = open_lab,
};
