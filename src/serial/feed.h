/* feed.h: cuts the events of the current run out of the collector's stream. */
#ifndef SERIAL_FEED_H
#define SERIAL_FEED_H

#include "serial/session.h"

struct feed {
    GPtrArray *modules;          /* struct module */
    GHashTable *modules_by_site; /* the site of its offset 0, shifted down */
    GStringChunk *strings;
    GArray *events;

    pid_t server_pid;
    uint32_t server;

    struct event_sink sink;
    uint32_t first; /* the run's process number, once it has been heard of */
    uint32_t image; /* that, or what it last exec'd */
    pid_t pid;
    GHashTable *children; /* process number to pid, of those still alive */
    bool over;
    /* The run is not our child, so the collector cannot tell how it ended. Its end is held back. */
    bool end_is_held;
};

void feed_init(struct feed *feed, pid_t server_pid);
void feed_clear(struct feed *feed);
struct event_sink feed_sink(struct feed *feed);

/* Also kills the processes that the previous run left behind. */
void feed_begin_run(struct feed *feed, struct event_sink sink);
void feed_end_run(struct feed *feed, struct run_outcome outcome);

struct place feed_place(const struct feed *feed, uint64_t site);

#endif
