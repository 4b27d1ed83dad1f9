/* schedule.h: the choices of one serial run, as plain data. docs/formats.md describes the file.
 * Invariant: a schedule never says what to execute, and holds none of the program's data. */
#ifndef SCHEDULE_SCHEDULE_H
#define SCHEDULE_SCHEDULE_H

#include <stdio.h>

#include "analyze/finding.h"
#include "protocol/serial.h"

enum {
    SCHEDULE_VERSION = 1,
    SCHEDULE_SITES_MAX = 1 << (SERIAL_SITE_BITS - 1),
    SCHEDULE_THREADS_MAX = 1 << 22
};

/* In the order of enum memory_model. */
#define MEMORY_MODEL_NAMES "c11", "tso", "sc"

enum schedule_end {
    SCHEDULE_EXIT,     /* status: the exit code */
    SCHEDULE_SIGNAL,   /* status: the signal */
    SCHEDULE_DEADLOCK, /* no thread could take another step */
    SCHEDULE_HANG,     /* threads ran on and on, and the controller gave up */
    SCHEDULE_STOPPED   /* it was ended from outside. status: the signal, or 0 */
};

struct schedule_outcome {
    enum schedule_end end;
    int status;
};

/* Lineage: names a thread however its creation interleaves with that of others. */
struct schedule_thread {
    uint32_t creator;
    uint32_t ordinal; /* among the creator's children, from 1. 0: thread 0, or no such thread */
};

struct schedule_site {
    uint64_t site;
    uint64_t from_step; /* it is a step once this many have been taken */
};

/* Where a site is in the source. */
struct schedule_place {
    const char *file;     /* its base name, or "" */
    const char *function; /* or "" */
    uint32_t line;
    uint32_t text_hash; /* of that line, so that it is still known once it has moved. 0: unknown */
};

struct schedule_step {
    enum step_kind kind;
    uint64_t site;
};

/* Steps that one thread takes in a row. All but the first are WAKE_PROCEED with choice 0. */
struct schedule_segment {
    uint32_t thread;
    enum wake wake;
    uint32_t choice;
    uint64_t steps;
    struct schedule_step first, last;
    uint64_t times; /* how many are of the kind and place of `last`. 0: `last` is unknown */
};

struct schedule {
    uint64_t seed, epoch;
    bool holds_back_freed;
    enum memory_model memory_model;
    uint64_t everywhere_until; /* before so many steps, every access is one, shared or not */
    struct schedule_outcome outcome;
    GArray *modules;    /* struct module, whose path is a base name */
    GArray *threads;    /* struct schedule_thread, by id */
    GArray *sites;      /* struct schedule_site, by from_step */
    GArray *segments;   /* struct schedule_segment */
    GHashTable *places; /* a site (uint64_t *) to its struct schedule_place */
    GStringChunk *strings;
};

struct schedule *schedule_new(void);
void schedule_free(struct schedule *schedule); /* accepts NULL */

/* Whether the file opens as a schedule of any version does. */
bool schedule_is_file(const char *path);
/* The error reads "FILE:LINE: what is wrong". */
struct schedule *schedule_load(const char *path, GError **error);
/* The file's contents. The caller frees them. */
char *schedule_text(const struct schedule *schedule);

uint64_t schedule_step_count(const struct schedule *schedule);
const char *step_kind_name(enum step_kind kind);
/* "exit code 3", "signal 6 (Aborted)", "a deadlock". The caller frees these two. */
char *schedule_describe_outcome(struct schedule_outcome outcome);
/* "read at stock.c:12", or "read at stock+0x11a9". */
char *schedule_describe_step(const struct schedule *schedule, struct schedule_step step);

/* Makes a schedule from a run. */
struct schedule_builder;

struct schedule_builder *schedule_builder_new(uint64_t seed, uint64_t epoch, bool holds_back_freed);
/* Every thread of the run, even one that took no step. In any order, and any number of times. */
void schedule_builder_thread(struct schedule_builder *builder, uint32_t id, uint32_t creator);
/* A shared site, once. It counts from the next step on, so a frozen set comes before any step. */
void schedule_builder_site(struct schedule_builder *builder, uint64_t site);
/* Each step that is granted. WAKE_EXTERNAL is no step, and is ignored. */
void schedule_builder_step(struct schedule_builder *builder, uint32_t thread,
                           struct schedule_step step, enum wake wake, uint32_t choice);
/* The same thread went on for `count` steps on its budget. */
void schedule_builder_unseen_steps(struct schedule_builder *builder, uint64_t count);
/* Frees the builder. `modules` are the run's (struct module *), for build ids and source lines. */
struct schedule *schedule_builder_finish(struct schedule_builder *builder, const GPtrArray *modules,
                                         struct schedule_outcome outcome);
void schedule_builder_free(struct schedule_builder *builder); /* instead; accepts NULL */

#endif
