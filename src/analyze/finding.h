/* finding.h: what the analyzer concludes, before symbols grade it and a report words it. */
#ifndef ANALYZE_FINDING_H
#define ANALYZE_FINDING_H

#include <glib.h>

#include "trace/event.h"

struct module {
    const char *path;
    const char *build_id; /* hex, or "" */
    uint8_t flags;        /* enum module_flag */
};

/* An address, kept so that it outlives its process. */
struct place {
    const struct module *module; /* NULL: outside every module */
    uint64_t offset;             /* from the module's lowest address, else the address itself */
};

/* A stack is its innermost frame; NULL is the empty one. */
struct frame {
    struct place place;
    const struct frame *caller;
};

struct thread_info {
    uint32_t process;
    uint32_t id;
    const char *name;                  /* or NULL */
    const struct thread_info *creator; /* or NULL */
    const struct frame *created_at;
};

enum location_kind {
    LOCATION_NONE,
    LOCATION_UNKNOWN,
    LOCATION_GLOBAL,
    LOCATION_HEAP,
    LOCATION_STACK,
    LOCATION_TLS
};

struct location {
    enum location_kind kind;
    uint64_t address;
    uint32_t size;
    const char *name;                 /* given by an annotation, or NULL */
    struct place global;              /* LOCATION_GLOBAL */
    uint64_t block, block_size;       /* LOCATION_HEAP */
    const struct frame *allocated_at; /* LOCATION_HEAP */
    const struct thread_info *thread; /* who allocated it, or whose stack or storage it is */
};

struct held_lock {
    struct location lock;
    uint8_t flags; /* enum object_type and SYNC_READER */
    const struct frame *acquired_at;
};

/* A marked request or mutation. Times are nanoseconds since the first of the finding began. */
struct request {
    const char *key; /* NULL: the event is none */
    uint64_t sequence, began, at;
    bool won;
};

/* One thing that one thread did, as a part of a finding. */
struct finding_event {
    const struct thread_info *thread;
    const char *action; /* "read", "write", "free", "lock", "wait", "unlock", "join", ... */
    const struct frame *stack;
    uint8_t access;                   /* data races: enum access_flag */
    struct location object;           /* the lock or condition acted on, else LOCATION_NONE */
    uint8_t object_flags;             /* enum object_type and SYNC_READER */
    const struct thread_info *target; /* the thread joined, or the holder of the awaited lock */
    GArray *held;                     /* struct held_lock; NULL when no longer known */
    struct request request;
};

enum finding_kind {
    FINDING_DATA_RACE,
    FINDING_DEADLOCK,
    FINDING_LOCK_ORDER,
    FINDING_MISUSE,
    FINDING_ATOMICITY, /* events: the check, another thread's access, the write */
    FINDING_SUPERSEDED,
    FINDING_STALE_WRITE,
    FINDING_DUPLICATE,
    FINDING_THREAD_LEAK,
    FINDING_FAILURE /* from a search, not the analyzer; each action is a whole clause */
};

enum severity { SEVERITY_ERROR, SEVERITY_NOTE };

/* The part of a run after which a predicted race comes next. */
struct witness {
    uint32_t process, count;
    struct witness_thread {
        uint32_t thread;
        uint64_t position; /* its ORDERED events below this belong to it */
    } threads[];
};

struct finding {
    enum finding_kind kind;
    enum severity severity;   /* for a data race, symbols may still lower it or silence it */
    const char *cause;        /* not for data races: a static phrase, "unlock of a free mutex" */
    struct location location; /* what raced, or the object misused */
    GArray *events;           /* struct finding_event; for a data race, the earlier one first */
    uint64_t count;
    uint64_t found_at; /* the number of the event that first showed it, from 1 */
    /* Data races. The location behaved as a flag: an aligned word with no two unordered writers,
     * that was polled, whose edge ordered another hand-over, or whose read an atomic confirmed. */
    bool on_flag;
    bool rewritten;                /* the reader went straight on to write the word too */
    const struct witness *witness; /* a race that is only predicted, else NULL */
    bool came_between;             /* atomicity: in this very run */
    const struct frame *reread;    /* atomicity: a read ahead of the write, in its section */
    const char *advice;            /* failures: sentences on a repair, or NULL */
};

/* Everything that a report needs. Owned by the analyzer. */
struct analysis {
    GPtrArray *findings;   /* struct finding, in the order found */
    GPtrArray *unobserved; /* distinct sentences; the run is complete when there are none */
    uint8_t end;           /* enum process_end, of the first process and what it exec'd */
    int status;            /* its exit code or signal */
    uint64_t events;
    uint32_t threads, processes;
};

#endif
