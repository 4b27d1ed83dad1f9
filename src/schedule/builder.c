/* builder.c: folds a run's steps into segments.
 * Invariant: no symbol is looked up until the end, so a run that is thrown away costs little. */
#include "schedule/places.h"

/* How often a segment took one kind of step at one site. */
struct tally {
    struct schedule_step step;
    uint64_t count;
    guint segment;
};

struct schedule_builder {
    struct schedule *schedule;
    uint64_t steps;
    GArray *tallies;  /* by segment */
    GHashTable *open; /* a step of the last segment, to 1 + the index of its tally */
    bool has_unseen;  /* in the last segment */
};

struct schedule_builder *schedule_builder_new(uint64_t seed, uint64_t epoch,
                                              bool holds_back_freed) {
    struct schedule_builder *builder = g_new0(struct schedule_builder, 1);
    builder->schedule = schedule_new();
    builder->schedule->seed = seed;
    builder->schedule->epoch = epoch;
    builder->schedule->holds_back_freed = holds_back_freed;
    builder->tallies = g_array_new(false, false, sizeof(struct tally));
    builder->open = g_hash_table_new(NULL, NULL);
    return builder;
}

void schedule_builder_free(struct schedule_builder *builder) {
    if (!builder)
        return;
    schedule_free(builder->schedule);
    g_array_unref(builder->tallies);
    g_hash_table_unref(builder->open);
    g_free(builder);
}

void schedule_builder_thread(struct schedule_builder *builder, uint32_t id, uint32_t creator) {
    GArray *threads = builder->schedule->threads;
    if (id == 0 || id >= SCHEDULE_THREADS_MAX)
        return;
    g_array_set_size(threads, MAX(threads->len, id + 1));
    g_array_index(threads, struct schedule_thread, id) =
        (struct schedule_thread){creator < id ? creator : 0, 1};
}

void schedule_builder_site(struct schedule_builder *builder, uint64_t site) {
    struct schedule_site entry = {site, builder->steps};
    g_array_append_val(builder->schedule->sites, entry);
}

static struct schedule_segment *last_segment(const struct schedule_builder *builder) {
    GArray *segments = builder->schedule->segments;
    return segments->len ? &g_array_index(segments, struct schedule_segment, segments->len - 1)
                         : NULL;
}

static void count_step(struct schedule_builder *builder, struct schedule_step step) {
    /* No offset comes near bit 42. */
    void *key = GSIZE_TO_POINTER(step.site ^ (uint64_t)step.kind << 42);
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(builder->open, key));
    if (number == 0) {
        struct tally tally = {step, 0, builder->schedule->segments->len - 1};
        number = g_array_append_val(builder->tallies, tally)->len;
        g_hash_table_insert(builder->open, key, GUINT_TO_POINTER(number));
    }
    g_array_index(builder->tallies, struct tally, number - 1).count++;
}

void schedule_builder_step(struct schedule_builder *builder, uint32_t thread,
                           struct schedule_step step, enum wake wake, uint32_t choice) {
    if (wake == WAKE_EXTERNAL)
        return;
    struct schedule_segment *segment = last_segment(builder);
    if (!segment || segment->thread != thread || wake != WAKE_PROCEED || choice != 0) {
        struct schedule_segment next = {thread, wake, choice, .first = step};
        g_array_append_val(builder->schedule->segments, next);
        segment = last_segment(builder);
        g_hash_table_remove_all(builder->open);
        builder->has_unseen = false;
    }
    builder->steps++;
    segment->steps++;
    segment->last = step;
    segment->times = !builder->has_unseen;
    count_step(builder, step);
}

void schedule_builder_unseen_steps(struct schedule_builder *builder, uint64_t count) {
    struct schedule_segment *segment = last_segment(builder);
    if (!segment || count == 0)
        return;
    builder->steps += count;
    builder->has_unseen = true;
    segment->steps += count;
    segment->times = 0;
}

static void number_children(GArray *threads) {
    uint32_t *children = g_new0(uint32_t, threads->len);
    for (guint id = 1; id < threads->len; id++) {
        struct schedule_thread *thread = &g_array_index(threads, struct schedule_thread, id);
        if (thread->ordinal)
            thread->ordinal = ++children[thread->creator];
    }
    g_free(children);
}

static void keep_place(struct schedule *schedule, struct locator *locator, uint64_t site) {
    const struct schedule_place *place = locator_find(locator, site);
    if (place && !schedule_place(schedule, site))
        schedule_set_place(schedule, site, *place);
}

static bool are_alike(struct locator *locator, struct schedule_step one,
                      struct schedule_step other) {
    if (one.kind != other.kind || one.site == other.site)
        return one.kind == other.kind;
    const struct schedule_place *here = locator_find(locator, one.site);
    const struct schedule_place *there = locator_find(locator, other.site);
    return here && there && places_match(here, there);
}

static void describe_segments(struct schedule_builder *builder, struct locator *locator) {
    struct schedule *schedule = builder->schedule;
    const struct tally *tallies = (const struct tally *)builder->tallies->data;
    for (guint i = 0, next = 0; i < schedule->segments->len; i++) {
        struct schedule_segment *segment =
            &g_array_index(schedule->segments, struct schedule_segment, i);
        bool is_known = segment->times > 0;
        segment->times = 0;
        for (; next < builder->tallies->len && tallies[next].segment == i; next++)
            if (is_known && are_alike(locator, tallies[next].step, segment->last))
                segment->times += tallies[next].count;
        if (!is_known)
            segment->last = (struct schedule_step){0};
        keep_place(schedule, locator, segment->first.site);
        keep_place(schedule, locator, segment->last.site);
    }
}

struct schedule *schedule_builder_finish(struct schedule_builder *builder, const GPtrArray *modules,
                                         struct schedule_outcome outcome) {
    builder->schedule->outcome = outcome;
    for (guint i = 0; i < modules->len; i++)
        schedule_add_module(builder->schedule, *(const struct module *)modules->pdata[i]);
    number_children(builder->schedule->threads);
    struct locator *locator = locator_new(modules);
    describe_segments(builder, locator);
    locator_free(locator);
    struct schedule *schedule = g_steal_pointer(&builder->schedule);
    schedule_builder_free(builder);
    return schedule;
}
