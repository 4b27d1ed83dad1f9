/* merge.c: adds tallies, and keeps one finding for each id.
 * Invariant: a missing shard is an error, so part of a search never passes for all of it. */
#include "explore/merge.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/text_file.h"
#include "explore/tally.h"

struct whole {
    json_t *report; /* of the shard that failed first, or else the first given */
    uint64_t first_failure;
    json_t *findings, *unobserved; /* objects, by id and by sentence */
    json_int_t events;
    GHashTable *shards;
    struct tally tally;
};

static const char *text_of(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static json_int_t number_of(const json_t *object, const char *key) {
    return CLAMP(json_integer_value(json_object_get(object, key)), 0, INT64_C(1) << 42);
}

static bool is_error(const json_t *finding) {
    return g_strcmp0(text_of(finding, "severity"), "error") == 0;
}

static bool add_findings(struct whole *whole, json_t *report, GError **error) {
    size_t index;
    json_t *item, *findings = json_object_get(report, "findings");
    json_array_foreach(findings, index, item) {
        const char *id = text_of(item, "id");
        if (!id || !text_of(item, "message") || !text_of(item, "severity"))
            return fail(error, "a finding is malformed");
        json_t *known = json_object_get(whole->findings, id);
        json_int_t count = number_of(known, "count") + number_of(item, "count");
        if (!known || (is_error(item) && !is_error(known)))
            json_object_set(whole->findings, id, known = item);
        json_object_set_new(known, "count", json_integer(count));
    }
    json_array_foreach(json_object_get(report, "unobserved"), index, item)
        json_object_set(whole->unobserved, json_string_value(item), item);
    whole->events += number_of(json_object_get(report, "summary"), "events");
    return json_is_array(findings) || fail(error, "it has no findings");
}

static bool add_tally(struct whole *whole, const struct tally *part, GError **error) {
    if (!whole->report)
        whole->tally.bounds = part->bounds;
    else if (!bounds_equal(&whole->tally.bounds, &part->bounds))
        return fail(error, "it was searched with other options than the reports before it");
    else if (g_strcmp0(whole->tally.build_id, part->build_id) != 0)
        return fail(error, "it is of another build of the program than the reports before it");
    if (!part->shard || part->shard > MIN(part->bounds.shards, UINT32_MAX))
        return fail(error, "it is not the report of one shard");
    if (!g_hash_table_add(whole->shards, GUINT_TO_POINTER(part->shard)))
        return fail(error, "shard %" PRIu64 " is given twice", part->shard);
    tally_add(&whole->tally, part);
    return true;
}

static bool add_report(struct whole *whole, const char *path, GError **error) {
    json_t *report = json_file_read(path, error);
    if (!report)
        return false;
    json_t *exploration = json_object_get(report, "exploration");
    struct tally part = {0};
    bool added = (exploration || fail(error, "it is not a JSON report of unravel explore")) &&
                 tally_from_json(&part, exploration, error) && add_tally(whole, &part, error) &&
                 add_findings(whole, report, error);
    if (added && (!whole->report || part.first_failing_run - 1 < whole->first_failure - 1)) {
        json_decref(whole->report);
        whole->report = json_incref(report);
        whole->first_failure = part.first_failing_run;
    }
    g_prefix_error(error, "cannot merge %s: ", path);
    tally_clear(&part);
    json_decref(report);
    return added;
}

static json_t *finish(const struct whole *whole) {
    json_t *report = whole->report, *findings = json_array(), *unobserved = json_array(), *item;
    const char *key;
    int errors = 0, notes = 0, in_baseline = 0;
    for (int pass = 0; pass < 2; pass++) {
        json_object_foreach(whole->findings, key, item) {
            if (is_error(item) == pass)
                continue;
            json_array_append(findings, item);
            ++*(json_is_true(json_object_get(item, "in_baseline")) ? &in_baseline
                : is_error(item)                                   ? &errors
                                                                   : &notes);
        }
    }
    json_object_foreach(whole->unobserved, key, item) json_array_append(unobserved, item);
    json_object_update_new(json_object_get(report, "exploration"), tally_to_json(&whole->tally));
    json_t *summary = json_pack("{si si si sI}", "errors", errors, "notes", notes, "in_baseline",
                                in_baseline, "events", whole->events);
    json_object_update_missing(summary, json_object_get(report, "summary"));
    json_object_update_new(report, json_pack("{sb so so so}", "complete",
                                             json_array_size(unobserved) == 0, "findings", findings,
                                             "unobserved", unobserved, "summary", summary));
    return json_incref(report);
}

json_t *merge_reports(char *const *paths, GError **error) {
    g_autoptr(GHashTable) shards = g_hash_table_new(NULL, NULL);
    struct whole whole = {.findings = json_object(),
                          .unobserved = json_object(),
                          .shards = shards,
                          .tally.finished = true};
    bool sound = true;
    for (; sound && *paths; paths++)
        sound = add_report(&whole, *paths, error);
    for (uint64_t shard = 1; sound && shard <= whole.tally.bounds.shards; shard++)
        sound = g_hash_table_contains(shards, GUINT_TO_POINTER(shard)) ||
                fail(error, "the report of shard %" PRIu64 "/%" PRIu64 " is missing", shard,
                     whole.tally.bounds.shards);
    json_t *report = sound ? finish(&whole) : NULL;
    json_decref(whole.report);
    json_decref(whole.findings);
    json_decref(whole.unobserved);
    tally_clear(&whole.tally);
    return report;
}
