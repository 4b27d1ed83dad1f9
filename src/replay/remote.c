/* remote.c: a socket in a folder that only our user can enter, for as long as gdb takes to connect.
 * The socket loses nothing, so no checksum is checked and no packet is sent again. */
#include "replay/remote.h"

#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"

enum { EXIT_BY_SIGNAL = 128, ESCAPE = '}', ESCAPE_MASK = 0x20 };

struct remote {
    pid_t gdb;
    int pidfd, socket;
    const volatile sig_atomic_t *interrupted;
    char buffer[BUFSIZ];
    size_t next, end;
};

/* False if gdb ends first, or we are told to. */
static bool await_readable(const struct remote *remote, int descriptor) {
    enum { LOOK_MS = 200 };
    struct pollfd waits[] = {{descriptor, POLLIN, 0}, {remote->pidfd, POLLIN, 0}};
    while (!*remote->interrupted && poll(waits, G_N_ELEMENTS(waits), LOOK_MS) <= 0)
        continue;
    return waits[0].revents;
}

static int listen_at(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    errno = ENAMETOOLONG;
    if (g_strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path)
        return -1;
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
        listen(listener, 1) == 0)
        return listener;
    close(listener);
    return -1;
}

static bool start_gdb(struct remote *remote, char *const *setup, const char *path,
                      char *const *arguments, GError **error) {
    g_autofree char *connect = g_strconcat("target remote ", path, NULL);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add(words, "gdb");
    g_strv_builder_addv(words, (const char **)setup);
    g_strv_builder_add_many(words, "-ex", connect, NULL);
    g_strv_builder_addv(words, (const char **)arguments);
    g_auto(GStrv) command = g_strv_builder_end(words);
    g_autoptr(GError) refusal = NULL;
    if (!g_spawn_async(NULL, command, NULL,
                       G_SPAWN_SEARCH_PATH | G_SPAWN_CHILD_INHERITS_STDIN |
                           G_SPAWN_DO_NOT_REAP_CHILD,
                       NULL, NULL, &remote->gdb, &refusal))
        return fail(error, "%s", refusal->message);
    /* The keyboard is gdb's from here on. */
    signal(SIGINT, SIG_IGN);
    signal(SIGQUIT, SIG_IGN);
    remote->pidfd = (int)syscall(SYS_pidfd_open, remote->gdb, 0);
    return true;
}

struct remote *remote_open(char *const *setup, char *const *arguments,
                           const volatile sig_atomic_t *interrupted, GError **error) {
    g_autofree char *folder = g_build_filename(g_get_tmp_dir(), "unravel-XXXXXX", NULL);
    g_autofree char *path = g_mkdtemp(folder) ? g_build_filename(folder, "gdb", NULL) : NULL;
    int listener = path ? listen_at(path) : -1;
    struct remote *remote = g_new0(struct remote, 1);
    remote->interrupted = interrupted;
    bool started = listener >= 0
                       ? start_gdb(remote, setup, path, arguments, error)
                       : fail_errno(error, "cannot make a socket for gdb in %s", g_get_tmp_dir());
    remote->socket = started && await_readable(remote, listener)
                         ? accept4(listener, NULL, NULL, SOCK_CLOEXEC)
                         : -1;
    if (path) {
        close(listener);
        unlink(path);
        rmdir(folder);
    }
    if (!started)
        g_clear_pointer(&remote, g_free);
    return remote;
}

int remote_close(struct remote *remote) {
    close(remote->socket);
    if (!await_readable(remote, remote->pidfd))
        kill(remote->gdb, SIGTERM);
    int status = 0;
    waitpid(remote->gdb, &status, 0);
    close(remote->pidfd);
    g_free(remote);
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_BY_SIGNAL + WTERMSIG(status);
}

static int next_byte(struct remote *remote) {
    if (remote->next == remote->end) {
        ssize_t size = remote->socket >= 0 && await_readable(remote, remote->socket)
                           ? read(remote->socket, remote->buffer, sizeof remote->buffer)
                           : 0;
        if (size <= 0)
            return EOF;
        remote->next = 0;
        remote->end = size;
    }
    return (uint8_t)remote->buffer[remote->next++];
}

static void send_all(struct remote *remote, const char *bytes, size_t size) {
    for (ssize_t sent = 0; size > 0 && sent >= 0; bytes += sent, size -= sent)
        sent = send(remote->socket, bytes, size, MSG_NOSIGNAL);
}

char *remote_receive(struct remote *remote) {
    int byte;
    while ((byte = next_byte(remote)) != EOF && byte != '$')
        continue;
    GString *packet = g_string_new(NULL);
    while (byte != EOF && (byte = next_byte(remote)) != '#')
        g_string_append_c(packet, (char)byte);
    send_all(remote, "+", 1);
    return g_string_free(packet, byte == EOF);
}

bool remote_wants_stop(struct remote *remote) {
    enum { CONTROL_C = 3 };
    while (remote->next < remote->end ||
           poll(&(struct pollfd){remote->socket, POLLIN, 0}, 1, 0) > 0) {
        int byte = next_byte(remote);
        if (byte == EOF || byte == CONTROL_C)
            return true;
    }
    return *remote->interrupted;
}

void remote_send_bytes(struct remote *remote, const void *bytes, size_t size) {
    g_autoptr(GString) packet = g_string_new("$");
    for (const char *at = bytes; at < (const char *)bytes + size; at++) {
        bool is_special = *at && strchr("#$*}", *at);
        if (is_special)
            g_string_append_c(packet, ESCAPE);
        g_string_append_c(packet, (char)(is_special ? *at ^ ESCAPE_MASK : *at));
    }
    uint8_t sum = 0;
    for (size_t i = 1; i < packet->len; i++)
        sum += packet->str[i];
    g_string_append_printf(packet, "#%02x", sum);
    send_all(remote, packet->str, packet->len);
}

void remote_send(struct remote *remote, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    remote_send_bytes(remote, text, strlen(text));
}

void remote_send_hex(struct remote *remote, const void *bytes, size_t size) {
    g_autoptr(GString) digits = g_string_new(NULL);
    for (size_t i = 0; i < size; i++)
        g_string_append_printf(digits, "%02x", ((const uint8_t *)bytes)[i]);
    remote_send_bytes(remote, digits->str, digits->len);
}
