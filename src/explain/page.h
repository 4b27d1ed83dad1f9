/* page.h: a failing run for the HTML report: its steps, its cause and its timeline. */
#ifndef EXPLAIN_PAGE_H
#define EXPLAIN_PAGE_H

#include "explain/story.h"

/* Replays the schedule, and gives that run to the report as `run`. */
bool report_show_run(struct report *report, struct session *session,
                     const struct schedule *schedule, const char *const *symbol_folders,
                     GError **error);

#endif
