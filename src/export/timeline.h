/* timeline.h: what the HTML report draws of a run, in a size that does not grow with its length. */
#ifndef EXPORT_TIMELINE_H
#define EXPORT_TIMELINE_H

#include <jansson.h>

#include "analyze/analyzer.h"
#include "report/report.h"

struct timeline;

/* Becomes the analyzer's observer. */
struct timeline *timeline_new(struct analyzer *analyzer);
void timeline_free(struct timeline *timeline);

/* src/lab/page/timeline.js reads it. Names are added to the report's memory. */
json_t *timeline_as_json(const struct timeline *timeline, struct report *report);

#endif
