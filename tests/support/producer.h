/* producer.h: the program's end of the channel, for testing the collector with no libunravel.so. */
#ifndef SUPPORT_PRODUCER_H
#define SUPPORT_PRODUCER_H

#include "collect/collector.h"

struct producer {
    struct channel *channel;
    struct ring *ring;
    struct record *slots;
    uint32_t head;
};

/* Opens the definitions ring of a new process. */
struct producer produce_process(struct channel *channel, uint32_t parent, pid_t pid);
struct producer produce_thread(const struct producer *process, uint32_t thread);
void produce_close(struct producer *producer);

/* Waits for room. `record.size` bytes of text follow, unless `text` is NULL. */
void produce_text(struct producer *producer, struct record record, const char *text);
#define produce(producer, ...) produce_text(producer, (struct record){__VA_ARGS__}, NULL)

/* Gives a thread the lane of the same number, in which the step is its position. */
void produce_lane(struct producer *process, uint32_t thread);

static inline uint64_t moment_of(uint32_t thread, uint32_t position) {
    return (uint64_t)thread << LANE_STEP_BITS | position;
}

/* A child that does nothing until it is killed, or its parent dies. */
pid_t start_idle_process(void);

struct channel *open_test_channel(void);
/* Follows `pid` and its like to the end. */
struct outcome collect_to_end(struct channel *channel, pid_t pid, struct event_sink sink);

#endif
