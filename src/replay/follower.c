/* follower.c: grants each segment in as few turns as it takes to see its first and last step. */
#include "replay/follower.h"

#include <inttypes.h>

#include "base/error.h"
#include "replay/compare.h"

struct follower {
    struct session *session;
    const struct schedule *schedule;
    unsigned outside_ms;
    const GArray *watched; /* or NULL */
    uint64_t watches_all_for;

    const struct stop *stop;
    guint segment;
    uint64_t into_segment, steps;
    GArray *sites; /* the watched ones, then the schedule's that count so far */
    guint shared_count;
};

struct follower *follower_new(struct session *session, const struct schedule *schedule,
                              unsigned outside_ms) {
    struct follower *follower = g_new(struct follower, 1);
    *follower = (struct follower){session, schedule, outside_ms,
                                  .sites = g_array_new(false, false, sizeof(uint64_t))};
    return follower;
}

void follower_free(struct follower *follower) {
    g_array_unref(follower->sites);
    g_free(follower);
}

void follower_watch(struct follower *follower, const GArray *sites) {
    follower->watched = sites;
}

void follower_watch_all(struct follower *follower, uint64_t grants) {
    follower->watches_all_for = grants;
}

uint64_t follower_steps(const struct follower *follower) {
    return follower->steps;
}

const struct schedule_segment *follower_segment(const struct follower *follower) {
    const GArray *segments = follower->schedule->segments;
    return follower->segment < segments->len
               ? &g_array_index(segments, struct schedule_segment, follower->segment)
               : NULL;
}

/* Brings into force what counts from here on. Returns the steps until that changes again. */
static uint64_t update_sites(struct follower *follower, bool afresh) {
    const struct schedule *schedule = follower->schedule;
    const struct schedule_site *shared = (const struct schedule_site *)schedule->sites->data;
    guint before = follower->shared_count, *count = &follower->shared_count;
    for (; *count < schedule->sites->len && shared[*count].from_step <= follower->steps; ++*count)
        g_array_append_val(follower->sites, shared[*count].site);
    if (afresh || *count > before)
        session_set_sites(follower->session, (const uint64_t *)follower->sites->data,
                          MIN(follower->sites->len, SCHEDULE_SITES_MAX));
    bool everywhere = follower->steps < schedule->everywhere_until;
    uint64_t grants = afresh ? 0 : follower->stop->steps;
    session_stop_everywhere(follower->session, everywhere || grants < follower->watches_all_for);
    uint64_t next = *count < schedule->sites->len ? shared[*count].from_step : UINT64_MAX;
    return MIN(next, everywhere ? schedule->everywhere_until : UINT64_MAX) - follower->steps;
}

const struct stop *follower_start(struct follower *follower, struct event_sink sink,
                                  GError **error) {
    const struct schedule *schedule = follower->schedule;
    follower->segment = follower->shared_count = follower->into_segment = follower->steps = 0;
    g_array_set_size(follower->sites, 0);
    if (follower->watched)
        g_array_append_vals(follower->sites, follower->watched->data, follower->watched->len);
    update_sites(follower, true);
    struct run_options run = {schedule->seed, schedule->epoch, schedule->holds_back_freed, sink,
                              schedule->memory_model};
    if (!compare_program(schedule->modules, follower->session, error) ||
        !compare_name(schedule->modules, follower->session, error))
        return NULL;
    return follower->stop = session_start(follower->session, &run, error);
}

/* Frees `happened`. */
static bool diverge(const struct follower *follower, const char *expected, char *happened,
                    GError **error) {
    g_autofree char *others = compare_libraries(follower->schedule->modules, follower->session);
    fail(error, "the program left the schedule at step %" PRIu64 ": %s, but %s%s",
         follower->steps + 1, expected, happened, others);
    g_free(happened);
    return false;
}

/* The next step as the schedule has it, or NULL in the middle of a segment. */
static const struct schedule_step *expected_step(const struct follower *follower) {
    const struct schedule_segment *segment = follower_segment(follower);
    if (follower->into_segment == 0)
        return &segment->first;
    return follower->into_segment == segment->steps - 1 && segment->times ? &segment->last : NULL;
}

static bool miss_step(const struct follower *follower, char *happened, GError **error) {
    const struct schedule_step *step = expected_step(follower);
    g_autofree char *name = step ? schedule_describe_step(follower->schedule, *step) : NULL;
    g_autofree char *expected =
        g_strdup_printf("thread %u was to %s%s", follower_segment(follower)->thread,
                        step ? "take the step " : "go on", step ? name : "");
    return diverge(follower, expected, happened, error);
}

/* Whether the thread stands where it does only because the site is watched. */
static bool is_only_watched(const struct follower *follower, const struct standing *thread) {
    if (!follower->watched || (thread->kind != STEP_READ && thread->kind != STEP_WRITE) ||
        thread->detail & STEP_WRAPPED || follower->steps < follower->schedule->everywhere_until)
        return false;
    guint index = follower->sites->len;
    while (index > 0 && g_array_index(follower->sites, uint64_t, index - 1) != thread->site)
        index--;
    return index > 0 ? index <= follower->watched->len : follower->watches_all_for > 0;
}

/* The segment's thread, once it can be granted `wake`. */
static const struct standing *await_thread(struct follower *follower, enum wake wake,
                                           GError **error) {
    uint32_t id = follower_segment(follower)->thread;
    const struct standing *thread = stop_find(follower->stop, id);
    if (thread && !may_grant(thread, wake) && thread->wakes & WAKE_EXTERNAL) {
        follower->stop =
            session_await_outside(follower->session, thread, follower->outside_ms, error);
        if (!follower->stop)
            return NULL;
        thread = stop_find(follower->stop, id);
    }
    const struct schedule_step *step = expected_step(follower);
    if (thread && may_grant(thread, wake) &&
        (!step || (step->kind == thread->kind && step->site == thread->site)))
        return thread;
    miss_step(follower, describe_thread(follower->session, follower->stop, id), error);
    return NULL;
}

static bool take_steps(struct follower *follower, uint64_t most, GError **error) {
    const struct schedule_segment *segment = follower_segment(follower);
    uint64_t unchanged_for = update_sites(follower, false);
    bool opens = follower->into_segment == 0;
    struct grant grant = {.wake = opens ? segment->wake : WAKE_PROCEED,
                          .choice = opens ? segment->choice : 0};
    grant.thread = await_thread(follower, grant.wake, error);
    if (!grant.thread)
        return false;
    if (grant.choice >= grant.thread->choices)
        return miss_step(follower, g_strdup("it has fewer threads to wake"), error);
    uint64_t before_last = segment->steps - follower->into_segment - (segment->times > 0);
    uint64_t count = follower->watched ? 1 : CLAMP(before_last, 1, MIN(most, unchanged_for));
    uint64_t before = follower->stop->steps;
    grant.budget = count - 1;
    follower->stop = session_grant(follower->session, grant, error);
    if (!follower->stop)
        return false;
    count = CLAMP(follower->stop->steps - before, 1, count);
    follower->steps += count;
    follower->into_segment += count;
    if (follower->into_segment == segment->steps) {
        follower->segment++;
        follower->into_segment = 0;
    }
    return true;
}

const struct standing *follower_next_thread(const struct follower *follower) {
    const struct standing *last = follower->stop->last;
    const struct schedule_segment *segment = follower_segment(follower);
    if (last && is_only_watched(follower, last))
        return last;
    return segment ? stop_find(follower->stop, segment->thread) : NULL;
}

char *follower_describe_thread(const struct follower *follower, uint32_t id) {
    return describe_thread(follower->session, follower->stop, id);
}

void follower_abandon(struct follower *follower) {
    session_end(follower->session, RUN_ABANDONED, NULL);
}

static bool is_at_watched_site(const struct follower *follower) {
    const struct standing *thread = follower->watched ? follower_next_thread(follower) : NULL;
    for (guint i = 0; thread && i < follower->watched->len; i++)
        if (thread->site == g_array_index(follower->watched, uint64_t, i))
            return true;
    return false;
}

const struct stop *follower_advance(struct follower *follower, uint64_t steps, GError **error) {
    while (follower->steps < steps && follower_segment(follower)) {
        const struct standing *last = follower->stop->last;
        if (follower->watches_all_for)
            update_sites(follower, false);
        if (last && is_only_watched(follower, last))
            follower->stop =
                session_grant(follower->session, (struct grant){last, WAKE_PROCEED, 0, 0}, error);
        else if (!take_steps(follower, steps - follower->steps, error))
            return NULL;
        if (!follower->stop || is_at_watched_site(follower))
            break;
    }
    return follower->stop;
}

const struct stop *follower_finish(struct follower *follower, GError **error) {
    while (follower_segment(follower))
        if (!follower_advance(follower, UINT64_MAX, error))
            return NULL;
    struct schedule_outcome recorded = follower->schedule->outcome;
    const struct stop *stop = follower->stop;
    if (recorded.end == SCHEDULE_DEADLOCK && !stop->can_step)
        stop = session_end(follower->session, RUN_DEADLOCKED, error);
    else if (recorded.end == SCHEDULE_HANG || recorded.end == SCHEDULE_STOPPED)
        stop = session_end(follower->session,
                           recorded.end == SCHEDULE_HANG ? RUN_HUNG : RUN_ABANDONED, error);
    if (!stop || (stop->ended && is_same_outcome(recorded, stop->outcome)))
        return stop;
    g_autofree char *outcome = schedule_describe_outcome(recorded);
    g_autofree char *expected = g_strdup_printf("the run was to end with %s", outcome);
    const struct standing *thread = stop->last ? stop->last : stop->threads;
    diverge(follower, expected, describe_thread(follower->session, stop, thread->id), error);
    return NULL;
}
