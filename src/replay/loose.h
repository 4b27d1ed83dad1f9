/* loose.h: carries a schedule over to a rebuilt program, by source line and by lineage. */
#ifndef REPLAY_LOOSE_H
#define REPLAY_LOOSE_H

#include "schedule/schedule.h"
#include "serial/session.h"

/* Returns the exact schedule of the new program's run that comes closest, whatever its outcome.
 * Sets `*obstacle` to why that run could not keep the order, or NULL; the caller frees it. */
struct schedule *loose_carry_over(struct session *session, const struct schedule *old,
                                  unsigned patience_ms, const volatile sig_atomic_t *interrupted,
                                  char **obstacle, GError **error);

#endif
