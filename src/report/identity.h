/* identity.h: when two findings have the same cause, and what to call one across runs. */
#ifndef REPORT_IDENTITY_H
#define REPORT_IDENTITY_H

#include "report/model.h"

/* Equal for findings of one cause, within one report. The caller frees it. */
char *identity_key(const struct report_finding *finding);

/* Gives each of the findings, whose keys all differ, a distinct id. */
void identity_assign(struct report *report, GPtrArray *findings);

#endif
