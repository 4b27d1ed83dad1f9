/* replayed.c: follows a schedule one grant at a time, so that every step is seen. */
#include "explain/replayed.h"

#include "explore/history.h"
#include "replay/compare.h"
#include "replay/follower.h"
#include "replay/search.h"
#include "replay/sharing.h"

enum { SURVEYED_GRANTS = 300000 };

struct schedule *schedule_obtain(const char *path, struct session *session,
                                 const volatile sig_atomic_t *interrupted, GError **error) {
    if (schedule_is_file(path))
        return schedule_load(path, error);
    struct script *script = script_load(path, NULL, error);
    struct schedule *schedule = NULL;
    unsigned runs;
    if (script && compare_program(script->recorded->modules, session, error))
        schedule = search_schedule(
            session, script, (struct run_options){.epoch = (uint64_t)g_get_real_time() * 1000},
            (struct search_limits){REPLAY_PATIENCE_MS, REPLAY_PATIENCE_MS, interrupted}, &runs,
            error);
    script_free(script);
    return schedule;
}

static bool follow(struct session *session, const struct schedule *schedule, const GArray *watched,
                   uint64_t watches_all_for, struct event_sink sink, struct session_tap tap,
                   GError **error) {
    struct follower *follower = follower_new(session, schedule, REPLAY_PATIENCE_MS);
    follower_watch(follower, watched);
    follower_watch_all(follower, watches_all_for);
    bool followed = follower_start(follower, sink, error);
    session_set_tap(session, tap);
    followed = followed && follower_finish(follower, error);
    session_set_tap(session, (struct session_tap){0});
    follower_abandon(follower);
    follower_free(follower);
    return followed;
}

struct survey {
    struct sharing *sharing;
    GArray *sites;
    GArray *stores;     /* struct standing: the latest, made in a row */
    uint64_t last_read; /* its site, or 0 */
};

/* Stores to the first stack that lead up to a creation only set up its argument. */
static void note_sharing(struct survey *survey, const struct standing *step) {
    if (step->kind == STEP_WRITE && is_on_first_stack(step->object)) {
        g_array_append_val(survey->stores, *step);
        return;
    }
    for (guint i = 0; step->kind != STEP_CREATE && i < survey->stores->len; i++)
        sharing_note(survey->sharing, &g_array_index(survey->stores, struct standing, i));
    g_array_set_size(survey->stores, 0);
    sharing_note(survey->sharing, step);
}

/* What a thread read just before it waited or crashed matters, even if nobody else touched it. */
static void note_step(void *context, const struct stop *stop G_GNUC_UNUSED,
                      const struct grant *grant) {
    struct survey *survey = context;
    if (!grant)
        return;
    const struct standing *step = grant->thread;
    note_sharing(survey, step);
    if (survey->last_read && (step->kind == STEP_WAIT || step->kind == STEP_CRASH))
        g_array_append_val(survey->sites, survey->last_read);
    survey->last_read = step->kind == STEP_READ ? step->site : 0;
}

/* Further stops can change when a busy thread is made to yield. Then it is better to see less. */
GArray *sites_worth_watching(struct session *session, const struct schedule *schedule) {
    g_autoptr(GArray) none = g_array_new(false, false, sizeof(uint64_t));
    g_autoptr(GArray) telling = g_array_copy(none);
    g_autoptr(GArray) stores = g_array_new(false, false, sizeof(struct standing));
    struct survey survey = {sharing_new(), telling, stores, 0};
    bool followed = follow(session, schedule, none, SURVEYED_GRANTS, (struct event_sink){0},
                           (struct session_tap){note_step, &survey}, NULL);
    g_autoptr(GArray) shared = sharing_sites(survey.sharing);
    GArray *sites = sites_union(shared, telling);
    sharing_free(survey.sharing);
    return g_array_set_size(
        sites, followed ? MIN(sites->len, SCHEDULE_SITES_MAX - schedule->sites->len) : 0);
}

bool story_of_replay(struct story *story, struct session *session, const struct schedule *schedule,
                     const GArray *watched, GError **error) {
    session_want_stacks(session, true);
    if (!follow(session, schedule, watched, 0, story_sink(story), story_tap(story), error))
        return false;
    story_conclude(story, schedule->outcome);
    return true;
}
