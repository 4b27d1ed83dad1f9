/* driver.h: makes the choices of a run that no exact schedule dictates, and writes them down.
 *
 * At each stop its user offers the steps that it would accept, and the driver takes one.
 * Invariant: a thread that is offered again and again is granted in the end, however others spin.
 */
#ifndef REPLAY_DRIVER_H
#define REPLAY_DRIVER_H

#include "schedule/schedule.h"
#include "serial/session.h"

struct offer {
    const struct standing *thread;
    enum wake wake;
    uint32_t choice;
    uint64_t rank;           /* a calm driver prefers the lowest */
    bool is_urgent;          /* a timeout that need not wait until it is due */
    bool gives_way;          /* a calm driver does not keep to its thread */
    uint32_t locking_budget; /* the locks and unlocks after it that need no offer */
};

struct driver {
    /* Set by the user. */
    struct session *session;
    unsigned outside_ms;       /* how long a timeout gives the outside world to come first */
    bool asks_at_sync;         /* a thread never takes a step on a lock or the like unoffered */
    bool asks_always;          /* nor any other */
    uint64_t everywhere_until; /* as in a schedule */

    const struct stop *stop;
    GArray *sites; /* uint64_t: the shared ones, which last from run to run */
    GHashTable *site_set;
    struct schedule_builder *builder;
    enum memory_model memory_model;
    GArray *offers;
    struct standing taken; /* the last step granted, and how */
    enum wake taken_wake;
    GArray *last_turns; /* by thread id: the turn in which it last ran */
    GRand *random;
    unsigned unrest;        /* see driver_stir() */
    uint64_t quantum;       /* the steps that the running thread has left */
    uint64_t turns, clock;  /* the clock is virtual time, plus what spinning has cost */
    uint64_t last_progress; /* the turn in which a ranked offer last led somewhere */
};

/* The caller has zeroed the driver and set the user's fields. */
void driver_init(struct driver *driver);
void driver_clear(struct driver *driver);

/* Starts a calm run. */
bool driver_start(struct driver *driver, const struct run_options *run, GError **error);
/* From now on threads are preempted at random, after up to 2^`unrest` steps. 0 is calm: a thread
 * runs until it is not offered, or spins. */
void driver_stir(struct driver *driver, unsigned unrest, uint64_t seed);

/* Adds the sites that the process proposes, and those of the races in `analysis` (may be NULL).
 * Returns whether any is new. */
bool driver_learn(struct driver *driver, const struct analysis *analysis);
bool driver_add_site(struct driver *driver, uint64_t site);

/* Whether threads are by now let take further steps unasked. */
bool driver_grants_budgets(const struct driver *driver);

/* 0 if its step cannot be taken. */
static inline enum wake usual_wake(const struct standing *thread) {
    return thread->wakes & WAKE_PROCEED ? WAKE_PROCEED : thread->wakes & WAKE_TIMEOUT;
}

/* Offers the thread's step in the usual way, if it can be taken. */
void driver_offer_usual(struct driver *driver, const struct standing *thread, uint64_t rank);
void driver_offer(struct driver *driver, struct offer offer);
/* Takes an offer, of which there must be one, or lets the outside world make a new one. */
bool driver_take(struct driver *driver, GError **error);
/* One turn of a run with no constraint. It ends a deadlocked run. */
bool driver_take_any(struct driver *driver, GError **error);
bool driver_await_outside(struct driver *driver, unsigned milliseconds, GError **error);
bool driver_end(struct driver *driver, enum run_end end, GError **error);

/* The schedule of the run, which has ended. */
struct schedule *driver_schedule(struct driver *driver);

#endif
