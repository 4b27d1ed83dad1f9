/* view.h: a whole run as JSON, so that the page steps through it without asking again. */
#ifndef LAB_VIEW_H
#define LAB_VIEW_H

#include "explain/story.h"
#include "report/writers.h"

/* Before each step: the live threads, as [id, wakes, choices]. Most steps repeat an earlier list.
 */
struct standings {
    json_t *lists, *indexes;
    GHashTable *known;
};

struct standings standings_new(void);
void standings_note(struct standings *standings, const struct stop *stop);
void standings_clear(struct standings *standings);

json_t *view_of_run(struct story *story, const struct standings *standings,
                    const struct report *findings, struct session *session);
json_t *view_of_schedule(const struct schedule *schedule);

#endif
