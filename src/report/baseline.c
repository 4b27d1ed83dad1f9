/* baseline.c: the finding ids of earlier JSON reports. */
#include "report/filter.h"

#include "base/error.h"
#include "base/text_file.h"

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

static bool add_report(GHashTable *ids, const char *path, GError **error) {
    json_auto_t *root = json_file_read(path, error);
    if (!root)
        return false;
    if (json_integer_value(json_object_get(root, "version")) > REPORT_VERSION)
        return fail(error, "%s: this unravel reads only version %d reports", path, REPORT_VERSION);
    return collect_ids(json_object_get(root, "findings"), ids) ||
           fail(error, "%s: not a report written with --format=json", path);
}

static bool add_folder(GHashTable *ids, const char *folder, GError **error) {
    g_autoptr(GDir) entries = g_dir_open(folder, 0, error);
    unsigned count = 0;
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        if (!g_str_has_suffix(name, ".json"))
            continue;
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (!add_report(ids, path, error))
            return false;
        count++;
    }
    return entries && (count > 0 || fail(error, "%s: the folder holds no .json report", folder));
}

struct baseline *baseline_load(const char *const *paths, GError **error) {
    g_autoptr(GHashTable) ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (; *paths; paths++)
        if (!(g_file_test(*paths, G_FILE_TEST_IS_DIR) ? add_folder : add_report)(ids, *paths,
                                                                                 error))
            return NULL;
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
