/* profile.h: what the runs so far have shown about where the program's threads meet. */
#ifndef EXPLORE_PROFILE_H
#define EXPLORE_PROFILE_H

#include "analyze/table.h"
#include "explore/dice.h"
#include "explore/history.h"

/* A thread's coming to a point, in some run. */
struct arrival {
    uint32_t key, nth;
    GArray *script; /* struct step: the contended ones of that run */
};

/* One kind of step at one site. */
struct point {
    uint64_t id, site;
    uint8_t kind;
    bool contended;         /* it has met another thread's step that nothing kept it from */
    struct arrival arrival; /* drawn from the last run that came here, by promise */
    uint64_t total_promise;
    unsigned promise; /* how likely a thread that is held here is to break the program */
    unsigned tries;   /* at holding threads here */
    uint32_t threads, most_arrivals; /* in all runs; by one thread in one run */
    uint64_t seen_in, visits;        /* the last run that came here, and how often it did */
};

/* A thread's step that came before a conflicting one, and might come after it. */
struct meeting {
    struct point *point, *partner;
    struct arrival arrival;
    uint32_t partner_key, partner_nth;
    uint64_t sightings;          /* recent ones, from which `arrival` was drawn */
    bool is_reversed;            /* the other order has been seen too */
    struct meeting *first_alike; /* of the same two points; it counts the tries of all */
    unsigned tries, tries_alike;
};

struct profile {
    GArray *sites;        /* the shared ones, sorted; replaced whenever it grows */
    GPtrArray *contended; /* struct point */
    GPtrArray *meetings;  /* struct meeting */
    GPtrArray *cycles;    /* of locks: each a GArray of the sites that close it */
    unsigned cycles_tried;
    bool has_contended_unlock;
    bool holds_are_worn, reversals_are_worn; /* even the best had been tried several times */
    GArray *latest; /* struct step: the contended ones of the last run learned from */

    struct table points, visitors, known, raced, races, meetings_by_id, pairings;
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

unsigned profile_promise_of_reversing(const struct profile *profile, const struct meeting *meeting);

/* For conflicts.c. */
struct point *profile_point(struct profile *profile, const struct step *step);
void profile_note_conflict(struct profile *profile, const struct step *earlier,
                           const struct step *later);
void profile_find_conflicts(struct profile *profile, const struct history *history);

#endif
