/* report.h: from the analyzer's conclusions to what the user reads.
 * Invariant: with no findings, no binary or source file is opened. A report owns all that it
 * holds, so it outlives the analysis and the options. */
#ifndef REPORT_REPORT_H
#define REPORT_REPORT_H

#include <stdio.h>

#include "analyze/finding.h"

enum { REPORT_VERSION = 1 }; /* of the JSON */

/* The rules of any number of suppression files. */
struct suppressions;

struct suppressions *suppressions_new(void);
/* Adds a file's rules. The error reads "FILE:LINE: what is wrong". */
bool suppressions_load(struct suppressions *suppressions, const char *path, GError **error);
void suppressions_free(struct suppressions *suppressions); /* accepts NULL */

/* The finding ids of earlier JSON reports. */
struct baseline;

/* `paths` is NULL-terminated. A folder stands for the .json files in it. */
struct baseline *baseline_load(const char *const *paths, GError **error);
void baseline_free(struct baseline *baseline); /* accepts NULL */

/* All zero is the default. */
struct report_options {
    const struct suppressions *suppressions; /* matching findings are counted, not shown */
    const struct baseline *baseline;         /* its findings do not count as errors */
    const char *const *symbol_folders;       /* NULL-terminated */
    const struct timeline *timeline;         /* for HTML; it must outlive the report */
    bool strict;                             /* notes count as errors */
};

enum report_format { REPORT_TEXT, REPORT_JSON, REPORT_SARIF, REPORT_HTML };
#define REPORT_FORMAT_NAMES "text", "json", "sarif", "html"

struct report;

struct report *report_build(const struct analysis *analysis, const struct report_options *options);
/* One with no findings, in which to describe things. */
struct report *report_blank(const char *const *symbol_folders);
void report_free(struct report *report);

/* How many findings should fail the run. */
unsigned report_error_count(const struct report *report);

bool report_wants_colour(FILE *out);

/* Writes and flushes. Text is coloured when `out` is a terminal and NO_COLOR is unset or empty.
 * The error is the system's reason alone, since only the caller knows the file's name. */
bool report_write(const struct report *report, enum report_format format, FILE *out,
                  GError **error);

#endif
