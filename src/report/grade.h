/* grade.h: decides whether a pair of unordered accesses is an error, a note or no race at all. */
#ifndef REPORT_GRADE_H
#define REPORT_GRADE_H

#include "symbols/symbols.h"

enum verdict {
    VERDICT_SILENT,     /* atomics never race */
    VERDICT_IN_RUNTIME, /* a library's own affair: counted, not shown */
    VERDICT_NOTE,
    VERDICT_ERROR
};

struct grade {
    enum verdict verdict;
    bool atomic[2];                         /* for each access */
    bool unproven;                          /* nothing tells these moves from atomic ones */
    bool shown_plain;                       /* by a name or the source, on either side */
    const char *excuse;                     /* why a note may be harmless, or NULL */
    const char *field;                      /* the heap block's member that raced, or NULL */
    const struct symbol_variable *variable; /* the global that raced, or NULL */
};

/* One grade for each struct finding; only a data race's is ever lowered. The caller frees them. */
struct grade *grade_findings(struct symbols *symbols, const GPtrArray *findings);

static inline bool could_be_atomic(uint8_t access) {
    return access & (ACCESS_WORD | ACCESS_ATOMIC | ACCESS_SAMPLED) && !(access & ACCESS_FREE);
}

#endif
