/* causes.c: merges occurrences into a bounded number of findings. */
#include "analyze/causes.h"

static void free_cause(void *data) {
    struct cause *cause = data;
    g_clear_pointer(&cause->finding.events, g_array_unref);
    g_free(cause);
}

struct causes *causes_new(void) {
    struct causes *causes = g_new0(struct causes, 1);
    causes->all = g_ptr_array_new_with_free_func(free_cause);
    return causes;
}

static struct cause *add_cause(struct causes *causes, const struct cause *model) {
    struct cause *cause = g_memdup2(model, sizeof *model);
    if (cause->finding.events)
        g_array_ref(cause->finding.events);
    g_ptr_array_add(causes->all, cause);
    map_insert(&causes->by_key, cause->key)->value = cause;
    causes->per_kind[cause->finding.kind]++;
    return cause;
}

struct causes *causes_copy(const struct causes *causes) {
    struct causes *copy = causes_new();
    copy->overflowed = causes->overflowed;
    for (guint i = 0; i < causes->all->len; i++)
        add_cause(copy, causes->all->pdata[i]);
    for (size_t i = 0; i < causes->withdrawn.capacity; i++) {
        uint64_t key = *table_entry(&causes->withdrawn, sizeof(struct map_entry), i);
        if (key)
            map_insert(&copy->withdrawn, key);
    }
    return copy;
}

void causes_free(struct causes *causes) {
    g_ptr_array_unref(causes->all);
    table_clear(&causes->by_key);
    table_clear(&causes->withdrawn);
    g_free(causes);
}

struct cause *causes_count(struct causes *causes, struct occurrence occurrence) {
    uint64_t key = hash_pair(occurrence.key, occurrence.kind);
    struct cause *cause = map_get(&causes->by_key, key);
    if (!cause) {
        /* Notes leave half of the room to errors. */
        uint32_t room = CAUSES_PER_KIND / (occurrence.severity == SEVERITY_NOTE ? 2 : 1);
        if (causes->per_kind[occurrence.kind] >= room) {
            causes->overflowed = true;
            return NULL;
        }
        struct finding finding = {.kind = occurrence.kind, .severity = occurrence.severity};
        cause = add_cause(causes,
                          &(struct cause){.finding = finding, .key = key, .found_at = UINT64_MAX});
    }
    if (occurrence.severity < cause->finding.severity) {
        cause->finding.witness = NULL;
        cause->finding.severity = occurrence.severity;
        g_clear_pointer(&cause->finding.events, g_array_unref);
    }
    cause->finding.count += occurrence.count;
    cause->found_at = MIN(cause->found_at, occurrence.found_at);
    return cause;
}

bool causes_have(const struct causes *causes, enum finding_kind kind, uint64_t key) {
    return map_find(&causes->by_key, hash_pair(key, kind));
}

void causes_withdraw(struct causes *causes, enum finding_kind kind, uint64_t key) {
    map_insert(&causes->withdrawn, hash_pair(key, kind));
}

static int compare_keys(const void *left, const void *right) {
    uint64_t first = *(const uint64_t *)left;
    uint64_t second = *(const uint64_t *)right;
    return (first > second) - (first < second);
}

static int compare_found_at(const void *left, const void *right) {
    return compare_keys(&(*(struct cause *const *)left)->found_at,
                        &(*(struct cause *const *)right)->found_at);
}

GPtrArray *causes_list(struct causes *causes) {
    GPtrArray *findings = g_ptr_array_new();
    g_ptr_array_sort(causes->all, compare_found_at);
    for (guint i = 0; i < causes->all->len; i++) {
        struct cause *cause = causes->all->pdata[i];
        cause->finding.on_flag = cause->flag_seen && !cause->flag_refuted;
        if (!map_find(&causes->withdrawn, cause->key))
            g_ptr_array_add(findings, &cause->finding);
    }
    return findings;
}

uint64_t key_of_set(GArray *keys) {
    uint64_t key = 0;
    g_array_sort(keys, compare_keys);
    for (guint i = 0; i < keys->len; i++)
        if (!i || g_array_index(keys, uint64_t, i) != g_array_index(keys, uint64_t, i - 1))
            key = hash_pair(key, g_array_index(keys, uint64_t, i));
    return key;
}
