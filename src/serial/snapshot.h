/* snapshot.h: copies the table of threads out of the control block, and names them by lineage. */
#ifndef SERIAL_SNAPSHOT_H
#define SERIAL_SNAPSHOT_H

#include "serial/session.h"

struct snapshot {
    struct stop stop;
    struct standing threads[SERIAL_THREADS];
    GPtrArray *lineages; /* by key */
    GArray *births;      /* of this run, by thread id */
};

void snapshot_init(struct snapshot *snapshot);
void snapshot_clear(struct snapshot *snapshot);
void snapshot_begin_run(struct snapshot *snapshot);

/* False if the table makes no sense. */
bool snapshot_take(struct snapshot *snapshot, const struct serial *control);

#endif
