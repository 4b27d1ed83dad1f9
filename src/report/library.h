/* library.h: decides whose fault a race is when a library made both accesses. */
#ifndef REPORT_LIBRARY_H
#define REPORT_LIBRARY_H

#include "report/grade.h"

/* Revises the grades, one for each finding, of the races that lie within a library. */
void library_revise(struct symbols *symbols, const GPtrArray *findings, struct grade *grades);

#endif
