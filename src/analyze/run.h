/* run.h: what outlives a process: the findings, everything that they point to, and the gaps. */
#ifndef ANALYZE_RUN_H
#define ANALYZE_RUN_H

#include "analyze/analyzer.h"
#include "analyze/causes.h"
#include "analyze/pool.h"

struct analyzed_run {
    struct analysis analysis; /* `events` also numbers the event that is being analyzed */
    struct causes *causes;
    GStringChunk *strings;
    GHashTable *modules; /* by the text that defined them */
    struct table frames; /* by place and caller, so that forked processes share them */
    struct pool frame_pool;
    GPtrArray *thread_infos;
    uint64_t evidence_at; /* the number of the event that last began a finding */
    GPtrArray *witnesses;
    struct fence_oracle fences;
    bool damaged, predicts;
    bool keeps_callers_apart;
    struct table call_chains; /* the keys of those kept apart, and how many each race has */
};

void analyzed_run_init(struct analyzed_run *run);
void analyzed_run_clear(struct analyzed_run *run);

void note_unobserved(struct analyzed_run *run, const char *sentence);

/* An event contradicts those before it. */
void note_damage(struct analyzed_run *run);

#endif
