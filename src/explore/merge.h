/* merge.h: joins the JSON reports of a search's shards into the report of the whole search. */
#ifndef EXPLORE_MERGE_H
#define EXPLORE_MERGE_H

#include <glib.h>
#include <jansson.h>

/* `paths` is NULL-terminated. Fails unless they are all the shards of one search, each once. */
json_t *merge_reports(char *const *paths, GError **error);

#endif
