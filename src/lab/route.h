/* route.h: what decides a run of the lab, and its JSON, which lab.h shows. */
#ifndef LAB_ROUTE_H
#define LAB_ROUTE_H

#include <jansson.h>

#include "explain/story.h"
#include "explore/history.h"

enum { ROUTE_STEPS_MAX = 30000 };

struct choice {
    uint32_t thread, wake, choice;
};

struct route {
    struct setup setup;
    GArray *choices; /* struct choice, one for each step */
    bool is_random;
    uint64_t random_seed;
};

/* Takes over `sites`. */
struct route route_new(GArray *sites, uint64_t seed, bool holds_back_freed);
void route_clear(struct route *route); /* accepts one that is all zero */
void route_follow_story(struct route *route, const struct story *story);

/* What the JSON leaves out is as in `usual`. Clear the route afterwards, even if this fails. */
bool route_from_json(struct route *route, json_t *json, const struct route *usual,
                     const char *build_id, GError **error);
json_t *route_to_json(const struct route *route, const char *build_id);

#endif
