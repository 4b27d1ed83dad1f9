/* roster.c: scans the channel's ring table.
 * Invariant: an open ring belongs to one stream from its discovery until the stream frees it. */
#include "collect/roster.h"

#include "collect/channel.h"

void roster_init(struct roster *roster, struct channel *channel, struct batch *batch) {
    *roster = (struct roster){
        .channel = channel,
        .batch = batch,
        .cursors = g_new0(struct cursor, channel_ring_count()),
        .streams = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)stream_free),
    };
}

void roster_clear(struct roster *roster) {
    g_queue_clear(&roster->newcomers);
    g_hash_table_unref(roster->streams);
    g_free(roster->cursors);
}

struct stream *roster_find(const struct roster *roster, uint32_t number) {
    return g_hash_table_lookup(roster->streams, GUINT_TO_POINTER(number));
}

static struct stream *find_or_add(struct roster *roster, uint32_t number) {
    struct stream *stream = roster_find(roster, number);
    if (stream)
        return stream;
    stream = stream_new(roster->batch, number);
    g_hash_table_insert(roster->streams, GUINT_TO_POINTER(number), stream);
    GList *before = roster->newcomers.tail;
    while (before && ((struct stream *)before->data)->number > number)
        before = before->prev;
    g_queue_insert_after(&roster->newcomers, before, stream);
    return stream;
}

void roster_discover(struct roster *roster) {
    uint32_t limit = atomic_load(&roster->channel->ring_limit);
    limit = MIN(limit, channel_ring_count());
    for (uint32_t index = 0; index < limit; index++) {
        struct cursor *cursor = &roster->cursors[index];
        struct ring *ring = &roster->channel->rings[index];
        /* Pairs with the store that opens the ring: its identity is filled in. */
        if (cursor->ring || atomic_load_explicit(&ring->state, memory_order_acquire) < RING_OPEN)
            continue;
        cursor_open(cursor, roster->channel, index);
        stream_adopt(find_or_add(roster, ring->process), cursor);
    }
}

void roster_remove(struct roster *roster, struct stream *stream) {
    for (guint i = 0; i < stream->cursors->len; i++)
        cursor_close(stream->cursors->pdata[i]);
    if (stream->definitions)
        cursor_close(stream->definitions);
    g_hash_table_remove(roster->streams, GUINT_TO_POINTER(stream->number));
}
