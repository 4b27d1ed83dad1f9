/* tally.h: what a search did, and so what it may claim. It is a report's `exploration` object. */
#ifndef EXPLORE_TALLY_H
#define EXPLORE_TALLY_H

#include "explore/history.h"

#define UNBOUNDED ((uint64_t)INT64_MAX)

/* When tallies are added, the later one prevails. */
enum stop_reason {
    STOPPED_BY_NOTHING,
    STOPPED_BY_RUNS,
    STOPPED_BY_TIME,
    STOPPED_BY_USER,
    STOPPED_BY_DIFFERENCE,
    STOPPED_BY_RACE,
    STOPPED_BY_FAILURE
};

/* All that parts of one search have in common. */
struct bounds {
    uint64_t seed, preemptions, early_wakes, max_steps, max_threads, shards;
    enum memory_model memory_model;
    bool systematic, reduced;
};

struct tally {
    struct bounds bounds;
    uint64_t shard;     /* from 1; 0: several */
    uint64_t runs;      /* every execution */
    uint64_t schedules; /* those that ran to their end and were judged */
    uint64_t failing_runs, first_failing_run, cut_runs;
    enum stop_reason stopped_by;
    bool finished;  /* a systematic search has been through its share */
    bool unsharded; /* its share became the whole, since it learned sites that others may lack */
    bool held_spinners, met_waits, had_unscheduled; /* met_waits: some could have ended early */
    bool met_wrapped;
    char *build_id, *difference; /* or NULL */
    json_t *outcomes;            /* a digest to its row; NULL unless they are kept */
};

void tally_clear(struct tally *tally);

void tally_note_outcome(struct tally *tally, const struct history *history, GBytes *out,
                        GBytes *err);
/* Adds another share of the same search. */
void tally_add(struct tally *sum, const struct tally *part);
bool bounds_equal(const struct bounds *one, const struct bounds *other);

bool tally_is_exhaustive(const struct tally *tally);
/* One sentence. The caller frees it. */
char *tally_verdict(const struct tally *tally);

json_t *tally_to_json(const struct tally *tally);
/* Clear the tally afterwards, even if this fails. */
bool tally_from_json(struct tally *tally, json_t *json, GError **error);

#endif
