/* order.h: happens-before. Every kind of synchronisation comes down to these calls. */
#ifndef ANALYZE_ORDER_H
#define ANALYZE_ORDER_H

#include "analyze/process.h"

/* The thread's latest event learns what `clock` knows. */
void order_acquire(struct process *process, struct thread *thread, const struct clock *clock);

/* The same, leaving it to flags.c to remember that the edge came from a plain word. */
void order_learn(struct process *process, struct thread *thread, const struct clock *clock);

/* What `writer` knew at `time`, borrowed for `reader` to acquire at once. If that is forgotten, it
 * is rounded up, which can hide a race but not invent one. */
struct clock order_recall(struct process *process, struct thread *reader,
                          const struct thread *writer, uint64_t time);

/* Frees the clocks of a long-dead thread, but for those that a join still needs. */
void order_retire(struct process *process, struct thread *thread);

/* The thread's lasting order, with its own nested acquisitions, ready to be passed on. */
const struct lasting_order *lasting_publish(struct process *process, struct thread *thread);
void lasting_join(struct process *process, struct lasting_order *order,
                  const struct lasting_order *other, bool certain);
void lasting_clear(struct process *process, struct lasting_order *order);

#endif
