/* wording.h: the sentences of a report, which every format shares. */
#ifndef REPORT_WORDING_H
#define REPORT_WORDING_H

#include "report/grade.h"
#include "report/model.h"

/* Sets the label and the description. `type` is "mutex" or the like, or NULL for plain memory. */
void word_object(struct report *report, struct report_object *object, const char *type);

/* Sets the kind, the message, and each event's heading and caveat. */
void word_finding(struct report *report, struct report_finding *finding,
                  const struct finding *found, const struct grade *grade);

/* " in pick", " at stock+0x11a9", or nothing. */
const char *in_function(struct report *report, const struct report_stack *stack);

/* "" for one, "s" for any other number. */
const char *plural(uint64_t count);

#endif
