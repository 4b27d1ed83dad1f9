/* writers.h: the formats in which a report can be written. */
#ifndef REPORT_WRITERS_H
#define REPORT_WRITERS_H

#include <jansson.h>

#include "report/model.h"

/* The caller frees these. */
char *report_as_html(const struct report *report);
char *report_as_text(const struct report *report, bool coloured);

/* The caller owns these, and may add to them. */
json_t *report_as_json(const struct report *report);
json_t *report_as_page_data(const struct report *report); /* the JSON, with source */
json_t *report_as_sarif(const struct report *report);

/* Indented, and in ASCII so that it is inert on a terminal too. The caller frees it. */
char *json_as_text(const json_t *root);

/* A JSON string of any bytes, or null. */
json_t *json_text(const char *text);

void exploration_append_text(GString *text, const json_t *exploration);

#endif
