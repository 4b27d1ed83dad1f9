/* requests.h: answers that come out of order, and mutations that come twice. */
#ifndef ANALYZE_REQUESTS_H
#define ANALYZE_REQUESTS_H

#include "analyze/process.h"

/* EV_REQUEST_BEGIN to EV_USER_ACTION. */
void requests_on_event(struct process *process, struct thread *thread, const struct event *event);
void requests_clear(struct process *process);

#endif
