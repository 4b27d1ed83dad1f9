/* searches.c: the JSON that searches leave and take: checkpoints, reports and the lab's requests.
 */
#include "base/text_file.h"
#include "explore/merge.h"
#include "explore/tree.h"
#include "fuzz/fuzz.h"
#include "lab/route.h"
#include "report/writers.h"

static void read_stored_run(json_t *json) {
    struct history *history = history_from_json(json);
    if (!history)
        return;
    json_decref(history_to_json(history));
    history_free(history);
}

/* Part by part, since the whole has a checksum, and needs the program. */
void fuzz_checkpoint(const char *path) {
    json_auto_t *json = json_file_read(path, NULL);
    json_t *search = json_object_get(json, "search"), *run;
    struct tally tally;
    if (tally_from_json(&tally, json_object_get(search, "tally"), NULL)) {
        g_free(tally_verdict(&tally));
        json_decref(tally_to_json(&tally));
    }
    struct tree tree;
    tree_init(&tree, &tally.bounds, NULL, 0, 1);
    if (tree_from_json(&tree, json_object_get(json, "tree")))
        while (tree_advance(&tree))
            continue;
    tree_clear(&tree);
    tally_clear(&tally);
    size_t index;
    json_array_foreach(json_object_get(search, "witnesses"), index, run) read_stored_run(run);
    read_stored_run(json_object_get(search, "failure"));
}

void fuzz_report(const char *path) {
    char *paths[] = {(char *)path, NULL};
    baseline_free(baseline_load((const char *const *)paths, NULL));
    json_auto_t *merged = merge_reports(paths, NULL);
    if (!merged)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    exploration_append_text(text, json_object_get(merged, "exploration"));
    assert_inert(text->str);
}

void fuzz_lab(const char *path) {
    static const char build_id[] = "0123456789abcdef";
    json_auto_t *request = json_file_read(path, NULL);
    struct route usual = route_new(g_array_new(false, false, sizeof(uint64_t)), 1, true);
    struct route route = {0}, again = {0};
    if (route_from_json(&route, request, &usual, build_id, NULL)) {
        json_auto_t *link = route_to_json(&route, build_id);
        g_assert(route.choices->len <= ROUTE_STEPS_MAX);
        g_assert(route_from_json(&again, link, &usual, build_id, NULL));
        g_assert(again.choices->len == route.choices->len);
    }
    route_clear(&again);
    route_clear(&route);
    route_clear(&usual);
}
