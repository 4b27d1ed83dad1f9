/* confirm.h: the part of a trace that leads up to a predicted race. */
#ifndef REPLAY_CONFIRM_H
#define REPLAY_CONFIRM_H

#include "replay/script.h"
#include "report/report.h"

/* `id` names a predicted race of the trace, and may be shortened. */
struct script *confirm_script(const char *path, const char *id,
                              const struct report_options *grading, GError **error);

#endif
