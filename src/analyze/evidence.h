/* evidence.h: describes threads and what they did, in the terms of finding.h. */
#ifndef ANALYZE_EVIDENCE_H
#define ANALYZE_EVIDENCE_H

#include "analyze/process.h"

/* NULL for NULL. */
const struct thread_info *evidence_thread(struct process *process, struct thread *thread);

/* Adds an event to the finding. The result is valid until the next is added. */
struct finding_event *evidence_add(struct process *process, struct finding *finding,
                                   struct thread *thread, const char *action, uint32_t stack);

/* Adds an event about a synchronisation object, with the locks that the thread holds now. */
struct finding_event *evidence_add_call(struct process *process, struct finding *finding,
                                        struct thread *thread, const char *action,
                                        struct blocking call);

/* Adds what a blocked thread is waiting for. */
void evidence_add_blocked(struct process *process, struct finding *finding, struct thread *thread);

/* Adds the acquisition of a lock that is still held. */
void evidence_add_hold(struct process *process, struct finding *finding, const struct hold *hold);

/* The locks that the thread held at `time`, the oldest first; NULL if that is forgotten. */
GArray *evidence_held(struct process *process, const struct thread *thread, uint64_t time);

#endif
