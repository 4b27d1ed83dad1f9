/* sharing.h: finds the shared sites of a run in which every access is a step: those that touch a
 * word which two threads touch and one writes. */
#ifndef REPLAY_SHARING_H
#define REPLAY_SHARING_H

#include "replay/driver.h"

struct sharing;

struct sharing *sharing_new(void);
void sharing_free(struct sharing *sharing);

void sharing_note(struct sharing *sharing, const struct standing *taken);
struct session_tap sharing_tap(struct sharing *sharing); /* notes every step granted */
GArray *sharing_sites(const struct sharing *sharing);    /* uint64_t; the caller frees it */
void sharing_teach(const struct sharing *sharing, struct driver *driver);

#endif
