/* launch.c: starts the program with libunravel.so preloaded.
 * Invariant: the child is forked before we change any signal, limit or descriptor of ours, so it
 * inherits none; it then waits at a gate until the outputs, which may bear its pid, are open. */
#include "cli/launch.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/message.h"
#include "cli/program.h"
#include "cli/serial.h"

#define LIBRARY "libunravel.so"

struct child {
    pid_t pid;
    int gate; /* a byte lets it exec; it answers with an errno if that fails */
};

/* A name for the library that LD_PRELOAD can carry. */
static char *preloadable_name(const char *path, GError **error) {
    if (!strpbrk(path, " :$"))
        return g_strdup(path);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0)
        return g_strdup_printf("/proc/%d/fd/%d", getpid(), descriptor);
    fail_errno(error, "cannot read %s", path);
    return NULL;
}

static char *find_library(GError **error) {
    g_autofree char *self = g_file_read_link("/proc/self/exe", error);
    if (!self)
        return NULL;
    g_autofree char *folder = g_path_get_dirname(self);
    static const char *const places[] = {LIBRARY, "../lib/" LIBRARY};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *path = g_canonicalize_filename(places[i], folder);
        if (access(path, R_OK) == 0)
            return preloadable_name(path, error);
    }
    fail(error, "cannot find " LIBRARY " in %s or in %s/../lib", folder, folder);
    return NULL;
}

static char **monitored_environment(const char *library, const struct channel *channel) {
    const char *others = g_getenv("LD_PRELOAD");
    g_autofree char *preload = g_strjoin(":", library, others && *others ? others : NULL, NULL);
    char **environment = g_environ_setenv(g_get_environ(), "LD_PRELOAD", preload, true);
    return g_environ_setenv(environment, CHANNEL_VARIABLE, channel->path, true);
}

static bool fork_child(struct child *child, const char *path, char **arguments, char **environment,
                       GError **error) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0 || (child->pid = fork()) < 0)
        return fail_errno(error, "cannot start a process");
    if (child->pid == 0) {
        close(ends[0]);
        char go;
        if (read(ends[1], &go, 1) == 1) {
            execve(path, arguments, environment);
            int number = errno;
            send(ends[1], &number, sizeof number, MSG_NOSIGNAL);
        }
        _exit(EXIT_CANNOT_MONITOR);
    }
    close(ends[1]);
    child->gate = ends[0];
    return true;
}

static bool open_gate(const struct child *child, const char *path, GError **error) {
    int number;
    send(child->gate, "", 1, MSG_NOSIGNAL);
    if (recv(child->gate, &number, sizeof number, MSG_WAITALL) != sizeof number)
        return true;
    program_cannot_run(path, number, error);
    if (number == ENOENT)
        g_prefix_error(error, "its dynamic loader is missing: ");
    return false;
}

/* A shell leaves us children of its own, as for `> >(tee log)`, and those may be waiting for us. */
static bool has_children(void) {
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

int launch(const struct options *options, enum monitor_job job) {
    GError *error = NULL;
    g_autofree char *path = program_find(options->operands[0], &error);
    g_autofree char *library = path ? find_library(&error) : NULL;
    struct channel *channel = library ? channel_create(&error) : NULL;
    if (!channel)
        return complain(error);

    /* Orphans come to us, so that we can wait for one that has yet to attach. */
    bool awaits_children = !has_children() && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
    g_auto(GStrv) environment = monitored_environment(library, channel);
    struct child child = {0};
    if (!fork_child(&child, path, options->operands, environment, &error))
        return complain(error);

    struct monitor monitor = {.job = job,
                              .options = options,
                              .channel = channel,
                              .pid = child.pid,
                              .awaits_children = awaits_children};
    bool started = monitor_open(&monitor, &error) && open_gate(&child, path, &error);
    close(child.gate);
    if (!started)
        waitpid(child.pid, NULL, 0);
    int status = started ? monitor_follow(&monitor) : complain(error);
    monitor_clear(&monitor);
    return status;
}

struct session *launch_session(char **command, struct session_options options, GError **error) {
    g_autofree char *path = program_find(command[0], error);
    g_autofree char *library = path ? find_library(error) : NULL;
    options.channel = library ? channel_create(error) : NULL;
    if (!options.channel)
        return NULL;
    g_auto(GStrv) environment = monitored_environment(library, options.channel);
    options.path = path;
    options.arguments = command;
    options.environment = environment;
    return session_open(&options, error);
}

struct session *launch_hidden_session(char **command, unsigned patience_ms, GError **error) {
    struct session_options options = {.captures_output = true,
                                      .patience_ms = patience_ms,
                                      .interrupted = serial_catch_interrupts()};
    g_autoptr(GBytes) input = options.input = serial_read_input(error);
    return input ? launch_session(command, options, error) : NULL;
}
