/* ordering.h: the sentences for ordering bugs that are not data races. */
#ifndef REPORT_ORDERING_H
#define REPORT_ORDERING_H

#include "report/describe.h"

/* False for an atomicity finding whose second section checks again. Else it may name the member. */
bool grade_atomicity(struct describer *describer, const struct finding *found, struct grade *grade);

/* Sets the events' headings, and returns the message. */
const char *word_ordering(struct report *report, struct report_finding *finding,
                          const struct finding *found);

#endif
