/* moves.h: which grants are worth choosing from at a stop. */
#ifndef EXPLORE_MOVES_H
#define EXPLORE_MOVES_H

#include "explore/history.h"

struct move {
    const struct standing *thread;
    uint8_t wake;
    bool early; /* a timeout while others can run, or a spurious wake-up */
};

struct moves {
    /* By thread id, the early ones last. A stop that can step has one that is not early. */
    struct move all[3 * SERIAL_THREADS];
    unsigned count, usual;
    bool holds_spinner; /* a thread that could proceed is left out */

    GArray *paces;
    uint64_t steps, changes;
    unsigned spins; /* steps since time last moved at which only spinners could run */
};

struct moves *moves_new(void);
void moves_free(struct moves *moves);
void moves_begin_run(struct moves *moves);

void moves_list(struct moves *moves, const struct stop *stop);
/* After each step, and the `unseen` ones that followed on its budget. `after` is its thread at the
 * next stop, or NULL. Returns whether the step could have changed anything for another thread. */
bool moves_note(struct moves *moves, const struct standing *before, enum wake wake, uint32_t unseen,
                const struct standing *after);

bool moves_is_spinning(const struct moves *moves, const struct standing *thread);

/* The usual move of that thread, or NULL. */
const struct move *moves_find(const struct moves *moves, const struct standing *thread);
/* Whether taking the turn from this thread, which may be NULL, is a preemption. */
bool moves_would_preempt(const struct moves *moves, const struct standing *thread);
/* The usual move whose thread has gone longest without a step. */
const struct move *moves_longest_waiting(const struct moves *moves);
/* The number of steps since the thread's last. */
uint64_t moves_waited(const struct moves *moves, const struct standing *thread);

#endif
