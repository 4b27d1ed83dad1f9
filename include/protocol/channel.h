/* channel.h: the one shared mapping through which every process of a run reaches the collector.
 *
 * It is a sparse memfd that the collector keeps open. A process opens the path in
 * CHANNEL_VARIABLE (/proc/PID/fd/N), maps it and closes it, so it holds no descriptor and no file
 * is left behind. Without that variable the library creates the memfd itself and starts
 * `unravel collect`, detached, with the memfd as descriptor CHANNEL_COLLECT_FD. */
#ifndef PROTOCOL_CHANNEL_H
#define PROTOCOL_CHANNEL_H

#include <stddef.h>

#include "protocol/ring.h"

#define CHANNEL_VARIABLE "UNRAVEL_CHANNEL"
#define CHANNEL_MAGIC 0x316c6576726e75U

enum { CHANNEL_COLLECT_FD = 3, CHANNEL_RINGS = 1 << 15, EXIT_CANNOT_MONITOR = 125 };

enum channel_state {
    CHANNEL_STARTING,
    CHANNEL_READY,
    CHANNEL_REFUSED, /* `unravel collect` has printed why; the program exits with 125 */
    CHANNEL_CLOSED   /* nobody listens any more; producers discard their events */
};

struct channel {
    /* Written by the collector before `state` leaves CHANNEL_STARTING. */
    uint64_t magic;
    uint32_t level; /* enum level */
    int32_t collector_pid;
    char path[64];          /* the value for CHANNEL_VARIABLE */
    uint32_t ring_count;    /* how many rings the collector has mapped, and so may be used */
    _Atomic uint32_t state; /* a futex */

    _Atomic uint32_t process_count;
    _Atomic uint32_t ring_limit; /* no ring at or above this index has been used */
    /* Processes that gave up logging: no ring was free, or the collector stopped draining. */
    _Atomic uint32_t deserters;

    /* Under a bare preload the first process (also after an exec) logs RECORD_EXIT, rings the
     * doorbell and sleeps on `verdict`, a futex, which the collector sets to 1 + exit status. */
    int32_t verdict_pid; /* 0 under a launcher */
    _Atomic uint32_t verdict;

    /* A futex on which the collector naps. Producers add 1 and wake it when a ring is half full,
     * if `napping` is set. Otherwise it finds new records by polling. */
    _Alignas(64) _Atomic uint32_t doorbell;
    _Atomic uint32_t napping;

    struct ring rings[CHANNEL_RINGS];
    _Alignas(4096) struct record slots[CHANNEL_RINGS][RING_SLOTS];
};

/* Under a limit on address space, an eighth of it goes to the rings. */
static inline uint32_t channel_rings_within(uint64_t address_space) {
    uint64_t rings = address_space / 8 / (RING_SLOTS * sizeof(struct record));
    return rings < CHANNEL_RINGS ? (uint32_t)rings : CHANNEL_RINGS;
}

static inline size_t channel_bytes(uint32_t rings) {
    return offsetof(struct channel, slots) + (size_t)rings * RING_SLOTS * sizeof(struct record);
}

#endif
