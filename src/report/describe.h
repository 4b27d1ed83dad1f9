/* describe.h: puts the analyzer's findings into names and sentences. */
#ifndef REPORT_DESCRIBE_H
#define REPORT_DESCRIBE_H

#include "report/grade.h"
#include "report/model.h"

struct describer {
    struct report *report;
    GHashTable *known; /* a frame or a thread_info -> what it became */
};

/* All but the id. `grade` is all zero for anything but a data race. */
struct report_finding *describe_finding(struct describer *describer, const struct finding *finding,
                                        const struct grade *grade);

#endif
