/* filter.h: what suppressions and a baseline say of a finding. Each accepts NULL, and says no. */
#ifndef REPORT_FILTER_H
#define REPORT_FILTER_H

#include "report/model.h"

/* By its stacks or its global; ids come later, once findings are merged. */
bool suppressions_match(const struct suppressions *suppressions,
                        const struct report_finding *finding);
bool suppressions_have_id(const struct suppressions *suppressions, const char *id);

bool baseline_has(const struct baseline *baseline, const char *id);

#endif
