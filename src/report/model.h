/* model.h: a report with its symbols found and its sentences worded, in no particular format.
 * Invariant: the report owns everything here. Strings may hold any bytes, so each writer makes
 * them inert in its own way. */
#ifndef REPORT_MODEL_H
#define REPORT_MODEL_H

#include "report/report.h"
#include "symbols/symbols.h"

/* Innermost first, without the monitor's frames, PLT stubs and start-up code. */
struct report_stack {
    const struct symbol_frame **frames;
    unsigned count;
    unsigned in_libc;   /* how many of the innermost frames are libc's or an intercepted call */
    unsigned focus;     /* the user's own innermost frame, or else libc's caller */
    const char *source; /* the line of that frame, or NULL */
};

struct report_thread {
    uint32_t process, id;
    const char *name;  /* or NULL */
    const char *label; /* "the main thread", "thread 2 \"io\" of process 3" */
    const struct report_thread *creator;
    const struct report_stack *created_at;
};

/* Memory that raced, or a lock or other object that synchronises. */
struct report_object {
    enum location_kind kind;
    uint64_t address;
    uint32_t size;
    const char *name;        /* "channel.flags[3]", or NULL */
    const char *label;       /* in a sentence: "mutex account.lock", "a heap block" */
    const char *description; /* a sentence on where it lives */
    const struct symbol_variable *variable;  /* LOCATION_GLOBAL */
    const char *module;                      /* LOCATION_GLOBAL */
    uint64_t offset, block_size;             /* within the module or the heap block */
    const struct report_stack *allocated_at; /* LOCATION_HEAP */
    const struct report_thread *thread;      /* who allocated it, or whose it is; or NULL */
};

struct report_lock {
    const struct report_object *object;
    bool for_reading;
    const struct report_stack *acquired_at;
};

struct report_event {
    const struct report_thread *thread;
    const char *action;
    const char *heading; /* "Earlier write by thread 1" */
    const char *caveat;  /* a sentence on how far to trust it, or NULL */
    const struct report_stack *stack;
    bool atomic;
    const struct report_object *object; /* or NULL */
    const struct report_thread *target; /* or NULL */
    bool locks_known;
    struct report_lock *locks;
    unsigned lock_count;
    struct request request;
};

/* All that differs between kinds of finding, but for their wording. */
struct report_kind {
    const char *name;        /* "data-race" */
    const char *title;       /* "Data race" */
    const char *suppression; /* the type of rule that matches it */
    const char *meaning;     /* a sentence */
};

struct report_finding {
    const struct report_kind *kind;
    enum severity severity;
    const char *id;
    const char *message;
    const char *cause;                  /* or NULL */
    const struct report_object *object; /* or NULL */
    struct report_event *events;
    unsigned event_count;
    uint64_t count, found_at;
    bool in_baseline;
    const struct witness *witness; /* of a predicted race; the analyzer owns it */
};

struct report {
    GPtrArray *findings;                 /* struct report_finding: errors first, then as found */
    GPtrArray *unobserved;               /* sentences */
    GPtrArray *remarks;                  /* sentences on missing or stale files */
    unsigned errors, notes, in_baseline; /* these three count `findings`, each once */
    unsigned suppressed, in_runtimes;    /* left out of `findings` */
    bool strict, has_baseline;
    uint8_t end; /* enum process_end */
    int status;
    uint64_t events;
    uint32_t threads, processes;

    const struct timeline *timeline; /* or NULL. Borrowed */
    struct json_t *exploration;      /* the caller's, or NULL */
    struct json_t *run;              /* what a page shows of one run, or NULL. Owned */

    struct symbols *symbols;
    GPtrArray *memory;
    char *folder; /* the working one, with a slash at its end */
};

/* Makes the report own memory from GLib's allocator, and returns it. */
void *report_keep(struct report *report, void *memory);
const char *report_printf(struct report *report, const char *format, ...) G_GNUC_PRINTF(2, 3);
#define REPORT_NEW(report, type, count) ((type *)report_keep(report, g_new0(type, count)))

/* The frame that stands for the stack, or NULL if it is empty. */
const struct symbol_frame *report_stack_focus(const struct report_stack *stack);

/* The path from the working folder, if it lies within; else the whole path. */
const char *report_short_path(const struct report *report, const char *path);

#endif
