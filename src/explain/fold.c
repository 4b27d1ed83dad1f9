/* fold.c: keeps the key steps, and widens the reach around them while the rows fit.
 * Invariant: each step but a minor one is either shown or counted in a fold, and each change of
 * thread is marked. */
#include "explain/fold.h"

#include <inttypes.h>

enum {
    REACH_MAX = 24,
    FAR = 255,
    STRUCTURE_COST = 3, /* starts, ends, creations and joins say least */
    ALL_THREADS_MAX = 4
};

/* From a key step of the same thread. */
static void spread_distances(const struct story *story, uint8_t *distances, bool backwards) {
    struct table nearest = {0};
    for (guint n = 0; n < story->steps->len; n++) {
        guint i = backwards ? story->steps->len - 1 - n : n;
        const struct story_step *step = story_step(story, i);
        if (!step->is_key && (step->is_minor || !step->number))
            continue;
        struct map_entry *entry = map_insert(&nearest, step->thread); /* FAR less the distance */
        entry->number = step->is_key ? FAR : entry->number - (entry->number > 0);
        unsigned distance = FAR - entry->number;
        if (!step->is_key && (step->kind <= STEP_JOIN || step->kind == STEP_SYSCALL))
            distance += STRUCTURE_COST;
        distances[i] = MIN(distances[i], distance);
    }
    table_clear(&nearest);
}

static void measure_distances(const struct story *story, uint8_t *distances, unsigned limit) {
    bool has_cause = false;
    unsigned major = 0, behind = 0;
    memset(distances, FAR, story->steps->len);
    for (guint i = 0; i < story->steps->len; i++) {
        has_cause |= story_step(story, i)->is_key && !step_is_last(story_step(story, i));
        major += i < story->taken && !story_step(story, i)->is_minor;
    }
    spread_distances(story, distances, false);
    spread_distances(story, distances, true);
    bool shows_everyone = !has_cause || g_hash_table_size(story->threads) <= ALL_THREADS_MAX;
    for (guint i = story->taken; i-- > 0;) {
        if (!limit)
            distances[i] = 0;
        if (!limit || story_step(story, i)->is_minor)
            continue;
        if (!has_cause)
            distances[i] = MIN(behind, FAR);
        if (shows_everyone && major < limit)
            distances[i] = MIN(distances[i], REACH_MAX);
        behind++;
    }
}

static void add_gap(GArray *rows, struct row gap) {
    if (!gap.from || !gap.to || gap.from->thread == gap.to->thread)
        gap = (struct row){.folded = gap.folded, .folded_parts = gap.folded_parts};
    if (gap.from || gap.folded || gap.folded_parts)
        g_array_append_val(rows, gap);
}

static void fill_rows(GArray *rows, const struct story *story, const uint8_t *distances,
                      unsigned reach) {
    struct row gap = {0};
    uint64_t number = 0;
    bool left = false;
    g_array_set_size(rows, 0);
    for (guint i = 0; i < story->steps->len; i++) {
        const struct story_step *step = story_step(story, i);
        uint64_t next = step->number ?: story->length + 1;
        gap.folded += next - MIN(number + 1, next);
        number = next;
        if (distances[i] <= reach) {
            gap.to = step->number ? step : NULL;
            add_gap(rows, gap);
            g_array_append_vals(rows, &(struct row){.step = step}, 1);
            gap = (struct row){.from = step};
            left = false;
        } else if (step->number && !step->is_minor) {
            ++*(step->label.step && !step->label.part ? &gap.folded : &gap.folded_parts);
        }
        left |= !gap.from || step->thread != gap.from->thread;
        if (!left && step->number)
            gap.reason = step->preempted ? "preempted" : step->blocked ? "blocked" : NULL;
    }
    gap.folded += story->length - MIN(number, story->length);
    add_gap(rows, gap);
}

GArray *story_rows(const struct story *story, unsigned limit) {
    uint8_t *distances = g_malloc(story->steps->len + 1);
    GArray *rows = g_array_new(false, false, sizeof(struct row));
    measure_distances(story, distances, limit);
    unsigned reach = 0;
    while (limit && reach < REACH_MAX) {
        fill_rows(rows, story, distances, reach + 1);
        if (rows->len > limit)
            break;
        reach++;
    }
    fill_rows(rows, story, distances, reach);
    g_free(distances);
    return rows;
}

static int ascending(const void *left, const void *right) {
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

GArray *threads_of_rows(const GArray *rows) {
    GArray *threads = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < rows->len; i++) {
        const struct story_step *step = g_array_index(rows, struct row, i).step;
        if (step && g_hash_table_add(seen, GUINT_TO_POINTER(step->thread)))
            g_array_append_val(threads, step->thread);
    }
    g_array_sort(threads, ascending);
    return threads;
}

char *fold_text(const struct row *gap) {
    uint64_t count = gap->folded ?: gap->folded_parts;
    return count ? g_strdup_printf("%" PRIu64 " %s%s folded", count, gap->folded ? "step" : "part",
                                   count == 1 ? "" : "s")
                 : g_strdup("");
}

char *row_text(const struct story *story, const struct story_step *step) {
    g_autofree char *text = step_text(story, step);
    if (step->number)
        return g_steal_pointer(&text);
    if (story->source == STORY_REPLAY && !step->blocked)
        return g_strconcat("yet to ", text, NULL);
    return step->kind == STEP_WAKE || step->kind == STEP_FUTEX
               ? g_strconcat("stuck on ", step->name, NULL)
               : g_strconcat("stuck: ", text, NULL);
}
