/* debugger.c: plays the part of gdbserver. gdb says where to stop, but only the schedule says which
 * thread moves. Invariant: nothing that gdb asks for changes the run. */
#include "replay/debugger.h"

#include <inttypes.h>

#include "base/error.h"
#include "replay/inspect.h"
#include "replay/remote.h"

enum { STEPS_IN_SLICE = 1 << 12 };

struct debugger {
    struct session *session;
    struct remote *remote;
    const struct stop *stop;
    struct serial_debugging wanted;
    char *reason;   /* the packet that tells of this stop */
    pid_t selected; /* the thread whose registers gdb asks for */
    bool moves_one; /* gdb believes that only the stepped thread runs */
    bool has_left;
};

uint64_t debugger_last_stop(const struct schedule *schedule) {
    uint64_t steps = schedule_step_count(schedule);
    return steps - (steps > 0 && schedule->outcome.end <= SCHEDULE_SIGNAL);
}

static const struct standing *thread_of(const struct debugger *debugger, uint64_t tid) {
    for (unsigned i = 0; i < debugger->stop->count; i++)
        if ((uint64_t)debugger->stop->threads[i].tid == tid)
            return &debugger->stop->threads[i];
    return NULL;
}

/* Requests. Each is given the hex numbers that follow its name. */

static void confirm(struct debugger *debugger, bool done) {
    remote_send(debugger->remote, done ? "OK" : "E01");
}

static void tell_features(struct debugger *debugger, const uint64_t *unused G_GNUC_UNUSED) {
    remote_send(debugger->remote, "PacketSize=%x;swbreak+;qXfer:auxv:read+", REMOTE_PACKET_MAX);
}

static void tell_reason(struct debugger *debugger, const uint64_t *unused G_GNUC_UNUSED) {
    remote_send(debugger->remote, "%s", debugger->reason);
}

static void list_threads(struct debugger *debugger, const uint64_t *unused G_GNUC_UNUSED) {
    debugger->stop = session_look(debugger->session);
    g_autoptr(GString) list = g_string_new(NULL);
    for (unsigned i = 0; i < debugger->stop->count; i++)
        g_string_append_printf(list, "%c%x", i ? ',' : 'm', debugger->stop->threads[i].tid);
    remote_send(debugger->remote, "%s", list->str);
}

static void name_thread(struct debugger *debugger, const uint64_t *tid) {
    const struct standing *thread = thread_of(debugger, *tid);
    g_autofree char *name = thread ? g_strdup_printf("thread %u", thread->id) : g_strdup("ended");
    remote_send_hex(debugger->remote, name, strlen(name));
}

static void check_thread(struct debugger *debugger, const uint64_t *tid) {
    confirm(debugger, thread_of(debugger, *tid));
}

static void select_thread(struct debugger *debugger, const uint64_t *tid) {
    if (thread_of(debugger, *tid))
        debugger->selected = (pid_t)*tid;
    confirm(debugger, true);
}

static void read_registers(struct debugger *debugger, const uint64_t *unused G_GNUC_UNUSED) {
    const struct standing *thread = thread_of(debugger, debugger->selected);
    struct inspected_registers registers;
    if (thread && inspect_registers(debugger->stop->pid, thread, &registers))
        remote_send_hex(debugger->remote, &registers, sizeof registers);
    else
        confirm(debugger, false);
}

static void read_memory(struct debugger *debugger, const uint64_t *range) {
    uint8_t bytes[REMOTE_PACKET_MAX / 2];
    ssize_t size =
        inspect_file(debugger->stop->pid, "mem", range[0], bytes, MIN(range[1], sizeof bytes));
    if (size > 0)
        remote_send_hex(debugger->remote, bytes, size);
    else
        confirm(debugger, false);
}

static void read_auxiliary_vector(struct debugger *debugger, const uint64_t *range) {
    char reply[REMOTE_PACKET_MAX / 4];
    ssize_t size = inspect_file(debugger->stop->pid, "auxv", range[0], reply + 1,
                                MIN(range[1], sizeof reply - 1));
    reply[0] = size > 0 ? 'm' : 'l';
    remote_send_bytes(debugger->remote, reply, 1 + MAX(size, 0));
}

/* Takes a thread, an offset and a link map. */
static void find_thread_variable(struct debugger *debugger, const uint64_t *numbers) {
    const struct standing *thread = thread_of(debugger, numbers[0]);
    uint64_t start = thread ? inspect_thread_storage(debugger->stop->pid, thread, numbers[2]) : 0;
    if (start)
        remote_send(debugger->remote, "%" PRIx64, start + numbers[1]);
    else
        confirm(debugger, false);
}

static void add_breakpoint(struct debugger *debugger, const uint64_t *address) {
    struct serial_debugging *wanted = &debugger->wanted;
    bool fits = wanted->breakpoint_count < SERIAL_BREAKPOINTS;
    if (fits)
        wanted->breakpoints[wanted->breakpoint_count++] = *address;
    confirm(debugger, fits);
}

static void remove_breakpoint(struct debugger *debugger, const uint64_t *address) {
    struct serial_debugging *wanted = &debugger->wanted;
    for (uint32_t i = wanted->breakpoint_count; i-- > 0;)
        if (wanted->breakpoints[i] == *address)
            wanted->breakpoints[i] = wanted->breakpoints[--wanted->breakpoint_count];
    confirm(debugger, true);
}

static void add_watch(struct debugger *debugger, const uint64_t *range) {
    struct serial_debugging *wanted = &debugger->wanted;
    bool fits = range[1] <= (SERIAL_WATCHES - wanted->watch_count) * sizeof(uint64_t);
    for (uint64_t done = 0; fits && done < range[1]; done += sizeof(uint64_t))
        wanted->watches[wanted->watch_count++] =
            (struct serial_watch){range[0] + done, MIN(range[1] - done, sizeof(uint64_t)), 0};
    confirm(debugger, fits);
}

static void remove_watch(struct debugger *debugger, const uint64_t *range) {
    struct serial_debugging *wanted = &debugger->wanted;
    for (uint64_t done = 0; done < MIN(range[1], sizeof wanted->watches); done += sizeof(uint64_t))
        for (uint32_t i = 0; i < wanted->watch_count; i++)
            if (wanted->watches[i].address == range[0] + done) {
                wanted->watches[i] = wanted->watches[--wanted->watch_count];
                break;
            }
    confirm(debugger, true);
}

static const struct service {
    const char *name;
    void (*answer)(struct debugger *debugger, const uint64_t *numbers);
    const char *reply; /* where there is no function */
} services[] = {
    {"qSupported", tell_features, NULL},
    {"?", tell_reason, NULL},
    {"qfThreadInfo", list_threads, NULL},
    {"qsThreadInfo", NULL, "l"},
    {"qThreadExtraInfo,", name_thread, NULL},
    {"T", check_thread, NULL},
    {"Hg", select_thread, NULL},
    {"Hc", NULL, "OK"},
    {"g", read_registers, NULL},
    {"m", read_memory, NULL},
    {"qXfer:auxv:read::", read_auxiliary_vector, NULL},
    {"qGetTLSAddr:", find_thread_variable, NULL},
    {"Z0,", add_breakpoint, NULL},
    {"z0,", remove_breakpoint, NULL},
    {"Z2,", add_watch, NULL},
    {"z2,", remove_watch, NULL},
    {"vCont?", NULL, "vCont;c;C;s;S"},
    {"G", NULL, "E01"},
    {"M", NULL, "E01"},
    {"D", NULL, "OK"},
    {"", NULL, ""},
};

static void answer(struct debugger *debugger, char *packet) {
    const struct service *service = services;
    while (!g_str_has_prefix(packet, service->name))
        service++;
    uint64_t numbers[3] = {0};
    char *rest = packet + strlen(service->name);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++, rest += *rest == ',')
        numbers[i] = g_ascii_strtoull(rest, &rest, 16);
    if (service->answer)
        service->answer(debugger, numbers);
    else
        remote_send(debugger->remote, "%s", service->reply);
}

/* Stopping and going on. */

/* `actions` is such as ";s:1f;c". A signal in it is left out, since the run brings its own. */
static void resume(struct debugger *debugger, const char *actions) {
    struct serial_debugging *wanted = &debugger->wanted;
    const char *step = strpbrk(actions, "sS"), *tid = step ? strchr(step, ':') : NULL;
    wanted->stepped = tid    ? (pid_t)g_ascii_strtoull(tid + 1, NULL, 16)
                      : step ? debugger->selected
                             : 0;
    debugger->moves_one = step && !strchr(actions + 1, ';');
    for (struct serial_watch *watch = wanted->watches;
         watch < wanted->watches + wanted->watch_count; watch++)
        inspect_file(debugger->stop->pid, "mem", watch->address, &watch->value, watch->size);
    session_set_pauses(debugger->session, wanted);
}

/* Answers until gdb lets the run go on, or leaves. */
static void serve(struct debugger *debugger) {
    while (!debugger->has_left) {
        g_autofree char *packet = remote_receive(debugger->remote);
        debugger->has_left = !packet || *packet == 'k' || *packet == 'D';
        if (packet && g_str_has_prefix(packet, "vCont;")) {
            resume(debugger, packet + strlen("vCont"));
            return;
        }
        if (packet && *packet != 'k')
            answer(debugger, packet);
    }
}

/* gdb numbers signals as the BSDs do. */
static int signal_in_gdb(int signal) {
    static const uint8_t others[] = {[SIGBUS] = 10, [SIGUSR1] = 30, [SIGUSR2] = 31, [SIGSYS] = 12};
    return signal < (int)sizeof others && others[signal] ? others[signal] : signal;
}

static void set_reason(struct debugger *debugger, pid_t tid, int signal, const char *detail) {
    g_free(debugger->reason);
    debugger->selected = tid;
    debugger->reason = g_strdup_printf("T%02xthread:%x;%s", signal_in_gdb(signal), tid, detail);
}

static void halt(struct debugger *debugger, pid_t tid, int signal, const char *detail) {
    pid_t stepped = debugger->wanted.stepped;
    set_reason(debugger, debugger->moves_one && thread_of(debugger, stepped) ? stepped : tid,
               signal, detail);
    tell_reason(debugger, NULL);
    serve(debugger);
}

static bool hear_pause(void *context, const struct stop *stop, struct session_pause pause) {
    struct debugger *debugger = context;
    debugger->stop = stop;
    g_autofree char *detail = pause.changed ? g_strdup_printf("watch:%" PRIx64 ";", pause.changed)
                                            : g_strdup(pause.at_breakpoint ? "swbreak:;" : "");
    if (!debugger->moves_one || stop->last->tid == debugger->wanted.stepped)
        halt(debugger, stop->last->tid, SIGTRAP, detail);
    return !debugger->has_left;
}

static void tell_user(struct debugger *debugger, const char *sentence) {
    g_autofree char *line = g_strdup_printf("unravel: %s\n", sentence);
    g_autoptr(GString) packet = g_string_new("O");
    for (const char *at = line; *at; at++)
        g_string_append_printf(packet, "%02x", g_ascii_isprint(*at) || !at[1] ? *at : '?');
    remote_send(debugger->remote, "%s", packet->str);
}

static pid_t thread_in_front(const struct debugger *debugger, const struct follower *follower) {
    return (follower_next_thread(follower) ?: debugger->stop->last ?: debugger->stop->threads)->tid;
}

/* Goes on to the schedule's last stop. False if gdb has left, or the program has left the order. */
static bool follow(struct debugger *debugger, struct follower *follower, uint64_t last,
                   GError **error) {
    while (!debugger->has_left && follower_steps(follower) < last) {
        uint64_t until = MIN(last, follower_steps(follower) + STEPS_IN_SLICE);
        debugger->stop = follower_advance(follower, until, error);
        if (!debugger->stop)
            return false;
        if (!debugger->stop->ended && remote_wants_stop(debugger->remote))
            halt(debugger, thread_in_front(debugger, follower), SIGINT, "");
    }
    return !debugger->has_left;
}

static void run_on(struct debugger *debugger, struct follower *follower,
                   const struct schedule *schedule, GError **error) {
    struct schedule_outcome outcome = schedule->outcome;
    uint64_t last = debugger_last_stop(schedule);
    bool began_at_end = follower_steps(follower) == last;
    if (!follow(debugger, follower, last, error))
        return;
    if (outcome.end == SCHEDULE_SIGNAL && !began_at_end && !debugger->stop->ended)
        halt(debugger, thread_in_front(debugger, follower), outcome.status, "");
    g_autofree char *how = schedule_describe_outcome(outcome);
    g_autofree char *sentence = g_strdup_printf("the schedule ends here, with %s", how);
    while (outcome.end > SCHEDULE_SIGNAL && !debugger->has_left && !debugger->stop->ended) {
        tell_user(debugger, sentence);
        halt(debugger, thread_in_front(debugger, follower), 0, "");
    }
    if (!debugger->has_left && follower_finish(follower, error))
        remote_send(debugger->remote, outcome.end == SCHEDULE_EXIT ? "W%02x" : "X%02x",
                    outcome.end == SCHEDULE_EXIT ? outcome.status
                                                 : signal_in_gdb(outcome.status ?: SIGKILL));
}

static struct remote *start_gdb(pid_t pid, struct debugger_options options, GError **error) {
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
    g_autofree char *program = g_file_read_link(link, NULL);
    char *setup[] = {"-q",
                     "-iex",
                     "set sysroot /",
                     "-ex",
                     "set may-call-functions off",
                     "-ex",
                     "set displaced-stepping off",
                     "-ex",
                     "set confirm off",
                     "--se",
                     program ?: link,
                     NULL};
    return remote_open(setup, options.arguments, options.interrupted, error);
}

bool debugger_run(struct session *session, struct follower *follower,
                  const struct schedule *schedule, struct debugger_options options, int *status,
                  GError **error) {
    struct debugger debugger = {session, .stop = session_look(session)};
    const struct standing *thread =
        stop_find(debugger.stop, options.focus) ?: debugger.stop->threads;
    if (!inspect_registers(debugger.stop->pid, thread, &(struct inspected_registers){0}))
        return fail_errno(error, "cannot read the program's registers with ptrace");
    debugger.remote = start_gdb(debugger.stop->pid, options, error);
    if (!debugger.remote)
        return false;
    set_reason(&debugger, thread->tid, SIGTRAP, "");
    session_hear_pauses(session, hear_pause, &debugger);
    serve(&debugger);
    g_autoptr(GError) divergence = NULL;
    run_on(&debugger, follower, schedule, &divergence);
    bool diverged = divergence && !debugger.has_left;
    if (diverged) {
        tell_user(&debugger, divergence->message);
        remote_send(debugger.remote, "X%02x", SIGKILL);
    }
    while (!debugger.has_left)
        serve(&debugger);
    session_hear_pauses(session, NULL, NULL);
    follower_abandon(follower);
    *status = remote_close(debugger.remote);
    g_free(debugger.reason);
    return !diverged || fail(error, "%s", divergence->message);
}
