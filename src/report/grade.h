/* grade.h: decides whether a pair of unordered accesses is an error, a note or no race at all. */
#ifndef REPORT_GRADE_H
#define REPORT_GRADE_H

#include "symbols/symbols.h"

enum verdict {
    VERDICT_SILENT,     /* atomics never race */
    VERDICT_IN_RUNTIME, /* a note about the system's own libraries: counted, not shown */
    VERDICT_NOTE,
    VERDICT_ERROR
};

struct grade {
    enum verdict verdict;
    bool atomic[2];                         /* for each access */
    bool unproven;                          /* nothing tells these moves from atomic ones */
    const char *excuse;                     /* why a note may be harmless, or NULL */
    const char *field;                      /* the heap block's member that raced, or NULL */
    const struct symbol_variable *variable; /* the global that raced, or NULL */
};

/* `race` has two events. */
struct grade grade_race(struct symbols *symbols, const struct finding *race);

#endif
