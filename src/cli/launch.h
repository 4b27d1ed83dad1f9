/* launch.h: runs the program on the command line under the monitor. */
#ifndef CLI_LAUNCH_H
#define CLI_LAUNCH_H

#include "cli/monitor.h"

/* Returns the exit status. */
int launch(const struct options *options, enum monitor_job job);

#endif
