/* baseline.c: the finding ids of an earlier JSON report. */
#include "report/filter.h"

#include <jansson.h>

#include "base/error.h"

struct baseline {
    GHashTable *ids;
};

static bool collect_ids(json_t *findings, GHashTable *ids) {
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const char *id = json_string_value(json_object_get(json_array_get(findings, i), "id"));
        if (!id)
            return false;
        g_hash_table_add(ids, g_strdup(id));
    }
    return json_is_array(findings);
}

struct baseline *baseline_load(const char *path, GError **error) {
    g_autofree char *text = text_file_read(path, error);
    if (!text)
        return NULL;
    json_error_t problem;
    json_auto_t *root = json_loads(text, 0, &problem);
    g_autoptr(GHashTable) ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (!root || !collect_ids(json_object_get(root, "findings"), ids)) {
        g_autofree char *where =
            root ? g_strdup(path) : g_strdup_printf("%s:%d", path, problem.line);
        g_set_error(error, UNRAVEL_ERROR, 0, "%s: not a report written with --format=json", where);
        return NULL;
    }
    struct baseline *baseline = g_new(struct baseline, 1);
    baseline->ids = g_steal_pointer(&ids);
    return baseline;
}

void baseline_free(struct baseline *baseline) {
    if (baseline)
        g_hash_table_unref(baseline->ids);
    g_free(baseline);
}

bool baseline_has(const struct baseline *baseline, const char *id) {
    return baseline && g_hash_table_contains(baseline->ids, id);
}
