/* rings.c: whatever a program may leave in its rings, through the merge and into the analyzer.
 * An input is a series of moves: a byte that names a ring and what to do, and a record. */
#include <stdio.h>

#include "analyze/analyzer.h"
#include "collect/channel.h"
#include "collect/roster.h"
#include "fuzz/fuzz.h"

enum { RINGS = 4, PROCESS = 1, EVENTS_ANALYZED = 4096 };
enum action { APPEND, APPEND_AND_MERGE, REWRITE_LAST, SET_HEAD, CLOSE, ACTION_COUNT };

struct listener {
    struct event_sink analyzer;
    size_t events;
};

static void listen_to(void *context, const struct event *events, size_t count) {
    struct listener *listener = context;
    for (size_t i = 0; i < count; i++)
        g_assert(event_info(events[i].kind)->name && events[i].process == PROCESS);
    if ((listener->events += count) < EVENTS_ANALYZED)
        listener->analyzer.consume(listener->analyzer.context, events, count);
}

static struct channel *fresh_channel(void) {
    static struct channel *channel;
    channel = channel ?: channel_create(NULL);
    for (uint32_t i = 0; i < RINGS; i++) {
        channel->rings[i] = (struct ring){
            .state = RING_OPEN, .process = PROCESS, .thread = i ? i - 1 : RING_DEFINITIONS};
        memset(channel->slots[i], 0, sizeof channel->slots[i]);
    }
    channel->ring_limit = RINGS;
    return channel;
}

static void make_move(struct channel *channel, struct stream *stream, uint8_t move,
                      struct record record) {
    struct ring *ring = &channel->rings[move % RINGS];
    enum action action = move / RINGS % ACTION_COUNT;
    if (action == APPEND || action == APPEND_AND_MERGE)
        ring->head++;
    if (action == SET_HEAD)
        ring->head += record.position;
    else if (action == CLOSE)
        ring->state = RING_CLOSED;
    else
        channel->slots[move % RINGS][(ring->head - 1) % RING_SLOTS] = record;
    if (action != APPEND) {
        stream_refresh(stream);
        stream_merge(stream, 1);
    }
}

void fuzz_rings(const char *path) {
    struct channel *channel = fresh_channel();
    struct analyzer *analyzer = analyzer_new();
    struct listener listener = {analyzer_sink(analyzer), 0};
    g_autofree struct batch *batch = g_new0(struct batch, 1);
    struct roster roster;
    batch->sink = (struct event_sink){listen_to, &listener};
    batch_add(batch, (struct event){.kind = EV_PROCESS_START, .process = PROCESS});
    roster_init(&roster, channel, batch);
    roster_discover(&roster);
    struct stream *stream = roster_find(&roster, PROCESS);

    FILE *moves = fopen(path, "re");
    struct record record;
    for (int move; (move = fgetc(moves)) != EOF && fread(&record, sizeof record, 1, moves) == 1;)
        make_move(channel, stream, move, record);
    fclose(moves);
    stream_drain(stream);
    batch_flush(batch);
    analyzer_conclude(analyzer);
    roster_clear(&roster);
    analyzer_free(analyzer);
}
