/* remote.h: starts gdb, and exchanges the packets of its remote protocol with it. */
#ifndef REPLAY_REMOTE_H
#define REPLAY_REMOTE_H

#include <glib.h>
#include <signal.h>
#include <stdbool.h>

enum { REMOTE_PACKET_MAX = 1 << 14 };

struct remote;

/* Runs gdb on our terminal, with `setup` ahead of the connection and `arguments` after it. Waiting
 * for gdb ends once `interrupted` is set. */
struct remote *remote_open(char *const *setup, char *const *arguments,
                           const volatile sig_atomic_t *interrupted, GError **error);
/* Hangs up, and returns gdb's exit status once the user has left it. */
int remote_close(struct remote *remote);

/* NULL once gdb has gone. The caller frees it. */
char *remote_receive(struct remote *remote);
/* While the program runs: whether the user has pressed Ctrl-C, or gdb has gone. */
bool remote_wants_stop(struct remote *remote);

void remote_send(struct remote *remote, const char *format, ...) G_GNUC_PRINTF(2, 3);
void remote_send_bytes(struct remote *remote, const void *bytes, size_t size);
void remote_send_hex(struct remote *remote, const void *bytes, size_t size);

#endif
