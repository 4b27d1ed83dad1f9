/* watch.h: notices when the processes of a run are gone, and learns how they ended if it can. */
#ifndef COLLECT_WATCH_H
#define COLLECT_WATCH_H

#include "collect/stream.h"

/* One pid. It outlives its streams, since each exec starts a new one. */
struct process {
    pid_t pid;
    int pidfd; /* -1 until it has been opened */
    bool gone;
    bool reaped; /* it was our child, and `wait_status` says how it ended */
    int wait_status;

    struct stream *stream; /* NULL until it attaches */
    bool ended;            /* its EV_PROCESS_END has been sent, perhaps ahead of its death */
    uint64_t exiting_since;
    uint64_t stuck_state; /* a digest of the threads that looked stuck, and for how many looks */
    unsigned stuck_looks;
};

struct watch {
    GHashTable *processes; /* pid -> struct process */
    GPtrArray *unopened;   /* those that have no pidfd yet */
    int epoll;
    bool has_children; /* as of the last poll */
};

bool watch_init(struct watch *watch, GError **error);
void watch_clear(struct watch *watch);

/* Finds the process, or starts to watch it. */
struct process *watch_process(struct watch *watch, pid_t pid);
void watch_forget(struct watch *watch, struct process *process);

/* Updates `gone`, which changes nowhere else, and reaps our children. Never blocks. */
void watch_poll(struct watch *watch);

void process_signal(const struct process *process, int signal);

#endif
