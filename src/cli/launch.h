/* launch.h: runs the program on the command line under the monitor. */
#ifndef CLI_LAUNCH_H
#define CLI_LAUNCH_H

#include "cli/monitor.h"
#include "serial/session.h"

/* Returns the exit status. */
int launch(const struct options *options, enum monitor_job job);

/* Opens a serial session on the program and its arguments, filling in how to start it. */
struct session *launch_session(char **command, struct session_options options, GError **error);
/* One whose runs all read our standard input, and whose output is captured. */
struct session *launch_hidden_session(char **command, unsigned patience_ms, GError **error);

#endif
