/* profile.h: what the runs so far have shown about where the program's threads meet. */
#ifndef EXPLORE_PROFILE_H
#define EXPLORE_PROFILE_H

#include "analyze/table.h"
#include "explore/dice.h"
#include "explore/history.h"

/* A thread's coming to a point, in some run. */
struct arrival {
    uint32_t key, nth;
    GArray *script; /* the contended steps of that run, of which this was the one at `index` */
    guint index;
};

/* One kind of step at one site. */
struct point {
    uint64_t id, site;
    uint8_t kind;
    bool contended;             /* it has met another thread's step that nothing kept it from */
    uint64_t partner, partners; /* the id of one such step's point, drawn from so many */
    struct arrival arrival;     /* drawn from the last run that came here, by promise */
    uint64_t total_promise;
    unsigned promise;  /* how likely a thread that is held here is to break the program */
    unsigned tries[2]; /* by the strategies that hold and that reverse */
    uint32_t threads, most_arrivals; /* in all runs; by one thread in one run */
    uint64_t seen_in, visits;        /* the last run that came here, and how often it did */
};

struct profile {
    GArray *sites;        /* the shared ones, sorted; replaced whenever it grows */
    GPtrArray *contended; /* struct point */
    GPtrArray *cycles;    /* of locks: each a GArray of the sites that close it */
    unsigned cycles_tried;
    GArray *latest; /* struct step: the contended ones of the last run learned from */

    struct table points, visitors, known, raced;
    GArray *fresh; /* sites on their way into `sites` */
    struct dice dice;
    uint64_t runs;
};

struct profile *profile_new(uint64_t seed);
void profile_free(struct profile *profile); /* accepts NULL */

void profile_learn_steps(struct profile *profile, const struct history *history);
/* From races, lock cycles and atomicity notes. */
void profile_learn_findings(struct profile *profile, const GPtrArray *findings);
void profile_add_site(struct profile *profile, uint64_t site);
/* Also for one that moves an atomic word. */
void profile_add_race(struct profile *profile, uint64_t site);
/* Brings `sites` up to date. Returns whether it grew. */
bool profile_settle(struct profile *profile);

static inline uint64_t point_id(uint8_t kind, uint64_t site) {
    return hash_pair(site, kind);
}

/* Whether such a step is worth a choice: it is new, or has been contended. */
bool profile_matters(const struct profile *profile, uint8_t kind, uint8_t flags, uint64_t site);
bool profile_has_visited(const struct profile *profile, uint64_t point, uint32_t key);

/* For conflicts.c. */
struct point *profile_point(struct profile *profile, const struct step *step);
void profile_note_conflict(struct profile *profile, struct point *one, struct point *other);
void profile_find_conflicts(struct profile *profile, const struct history *history);

#endif
