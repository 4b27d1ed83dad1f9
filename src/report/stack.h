/* stack.h: turns a recorded stack into the frames that a reader wants to see. */
#ifndef REPORT_STACK_H
#define REPORT_STACK_H

#include "report/model.h"

struct report_stack *report_stack_new(struct report *report, const struct frame *innermost);

#endif
