/* roster.h: finds the rings that producers have opened, and sorts them into streams. */
#ifndef COLLECT_ROSTER_H
#define COLLECT_ROSTER_H

#include "collect/stream.h"

struct roster {
    struct channel *channel;
    struct batch *batch;
    struct cursor *cursors; /* one for each ring of the channel */
    GHashTable *streams;    /* process number -> struct stream */
    GQueue newcomers;       /* streams that have not been started, by rising number */
};

void roster_init(struct roster *roster, struct channel *channel, struct batch *batch);
/* Leaves the rings as they are, since their producers may be alive. */
void roster_clear(struct roster *roster);

void roster_discover(struct roster *roster);
struct stream *roster_find(const struct roster *roster, uint32_t number);
/* Frees the stream and its rings. */
void roster_remove(struct roster *roster, struct stream *stream);

#endif
