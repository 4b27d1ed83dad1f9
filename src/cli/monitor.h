/* monitor.h: follows a live run into a report, a trace or both. */
#ifndef CLI_MONITOR_H
#define CLI_MONITOR_H

#include "cli/reporter.h"
#include "collect/collector.h"
#include "trace/writer.h"

enum monitor_job {
    MONITOR_RUN,
    MONITOR_RECORD,
    MONITOR_COLLECT /* as a run, but the program started us and awaits a verdict */
};

struct monitor {
    /* Filled in by the caller. */
    enum monitor_job job;
    const struct options *options;
    struct channel *channel;
    pid_t pid;
    bool awaits_children;

    struct reporter reporter; /* has no analyzer for MONITOR_RECORD */
    struct trace_writer *writer;
    struct output trace;
    struct collector *collector;
};

/* Opens the outputs and then the channel. Clear the monitor afterwards, even if this fails. */
bool monitor_open(struct monitor *monitor, GError **error);
/* Returns the exit status, once every process has ended and all is written. */
int monitor_follow(struct monitor *monitor);
void monitor_clear(struct monitor *monitor);

#endif
