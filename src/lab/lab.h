/* lab.h: runs one program along the choices that a person makes.
 *
 * The lab keeps no run. A route says all that decides one, so going back and links need no state:
 *     {"setup": "BUILD-SEED-HOLDS-SITE-...", "choices": [[THREAD, WAKE, CHOICE, TIMES], ...]}
 * A run goes on past its choices without preempting, or at random if the route has "random": SEED.
 * Invariant: no route can name a program or a file. */
#ifndef LAB_LAB_H
#define LAB_LAB_H

#include <jansson.h>

#include "serial/session.h"

enum { LAB_PATIENCE_MS = 5000 };

struct lab;

/* Learns where the program's threads meet. The lab opens on the schedule or trace in `file`, if
 * any. It borrows all that it is given. */
struct lab *lab_new(struct session *session, const char *file, const char *const *symbol_folders,
                    const volatile sig_atomic_t *interrupted, GError **error);
void lab_free(struct lab *lab); /* accepts NULL */

/* Each answers a request. A route with no setup is the one that the lab opened on. */
/* The run, as lab.js reads it. */
json_t *lab_run(struct lab *lab, json_t *route, GError **error);
/* A run that fails, searched for from the route's "random". */
json_t *lab_find_failure(struct lab *lab, json_t *route, GError **error);
/* {"schedule": TEXT} */
json_t *lab_schedule(struct lab *lab, json_t *route, GError **error);

#endif
