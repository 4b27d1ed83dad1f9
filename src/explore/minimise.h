/* minimise.h: looks for a simpler schedule that fails in the same way. */
#ifndef EXPLORE_MINIMISE_H
#define EXPLORE_MINIMISE_H

#include "explore/runner.h"

/* Replaces the frozen `*failure` with the simplest found in a bounded effort. Its sites then
 * include the `shared` ones if they can. */
bool minimise(struct runner *runner, struct history **failure, const GArray *shared,
              GError **error);

#endif
