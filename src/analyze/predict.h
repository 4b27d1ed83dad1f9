/* predict.h: races that the order in which this run took its locks happened to hide. */
#ifndef ANALYZE_PREDICT_H
#define ANALYZE_PREDICT_H

#include "analyze/process.h"

/* Every ORDERED event and hand-over, after the analyzer has acted on it. */
void predict_on_event(struct process *process, const struct thread *thread,
                      const struct event *event);
/* The hand-over that comes next is ordered. */
void predict_on_ordered(struct process *process, const struct event *handover);

/* Adds a note for each race that it can show, unless `causes` has that race. */
void predict_conclude(struct process *process, struct causes *causes);

void predict_init(struct process *process);
void predict_clear(struct process *process);

#endif
