/* replayed.c: follows a schedule one grant at a time where its steps are to be seen.
 * Invariant: the grants that are seen are bounded in number, however long the run. */
#include "explain/replayed.h"

#include "explore/history.h"
#include "replay/compare.h"
#include "replay/follower.h"
#include "replay/search.h"
#include "replay/sharing.h"

enum {
    STEPS_AT_EACH_END = 1 << 16,
    SWITCHES_SEEN = 64,
    STEPS_AROUND_SWITCH = 128,
    PARTS_MAX = 4 * REPLAY_STEPS_ALL_SEEN,
    PARTS_OF_STEP_AFTER_THAT = 4,
    FREES_KEPT = 32,
    THREADS_FORESEEN = 8,
    STEPS_FORESEEN = 500
};

struct schedule *schedule_obtain(const char *path, struct session *session,
                                 const volatile sig_atomic_t *interrupted,
                                 struct trace_summary *trace, GError **error) {
    if (schedule_is_file(path))
        return schedule_load(path, error);
    struct script *script = script_load(path, NULL, error);
    struct schedule *schedule = NULL;
    unsigned runs;
    if (script && trace)
        *trace = script->trace;
    if (script && compare_program(script->recorded->modules, session, error))
        schedule = search_schedule(
            session, script, (struct run_options){.epoch = (uint64_t)g_get_real_time() * 1000},
            (struct search_limits){REPLAY_PATIENCE_MS, REPLAY_PATIENCE_MS, interrupted}, &runs,
            error);
    script_free(script);
    return schedule;
}

struct walk {
    struct session *session;
    const struct schedule *schedule;
    const GArray *watched; /* NULL: every access */
    struct event_sink sinks[2];
    /* Hears each grant, and with none the end. */
    void (*hear)(struct walk *walk, const struct stop *stop, const struct grant *grant);
    void (*foresee)(struct walk *walk, const struct standing *step);
    void *context;

    struct follower *follower;
    bool sees, foresees;
    uint64_t parts;
};

/* What comes after the end is not part of the run, but its stacks still need their frames. */
static void consume(void *context, const struct event *events, size_t count) {
    const struct walk *walk = context;
    for (unsigned i = 0; i < G_N_ELEMENTS(walk->sinks); i++) {
        struct event_sink sink = walk->sinks[i];
        if (sink.consume && !walk->foresees)
            sink.consume(sink.context, events, count);
        for (size_t j = 0; sink.consume && walk->foresees && j < count; j++)
            if (event_info(events[j].kind)->traits & TRAIT_DEFINITION)
                sink.consume(sink.context, &events[j], 1);
    }
}

static void hear(void *context, const struct stop *stop, const struct grant *grant) {
    struct walk *walk = context;
    walk->hear(walk, stop, grant);
}

struct window {
    uint64_t from, to; /* in steps taken */
};

/* In order of their starts. A hang went wrong before its threads began to spin. */
static GArray *windows_of(const struct schedule *schedule) {
    GArray *windows = g_array_new(false, false, sizeof(struct window));
    uint64_t length = schedule_step_count(schedule), steps = 0;
    bool hangs = schedule->outcome.end == SCHEDULE_HANG;
    uint64_t head = hangs ? REPLAY_STEPS_ALL_SEEN : STEPS_AT_EACH_END;
    uint64_t end = length - MIN(length, hangs ? STEPS_AROUND_SWITCH : STEPS_AT_EACH_END);
    g_array_append_vals(windows, &(struct window){0, head}, 1);
    for (guint i = 0; i < schedule->segments->len; i++) {
        steps += g_array_index(schedule->segments, struct schedule_segment, i).steps;
        struct window around = {steps - MIN(steps, STEPS_AROUND_SWITCH),
                                steps + STEPS_AROUND_SWITCH};
        if (i + SWITCHES_SEEN >= schedule->segments->len && around.from < end)
            g_array_append_val(windows, around);
    }
    return g_array_append_vals(windows, &(struct window){end, UINT64_MAX}, 1);
}

/* Nothing that reaches outside the process, or that starts or ends a thread. */
static bool may_foresee(const struct standing *thread) {
    return thread && thread->wakes & (thread->kind == STEP_SLEEP ? WAKE_TIMEOUT : WAKE_PROCEED) &&
           (thread->kind == STEP_START || thread->kind == STEP_SLEEP ||
            (thread->kind >= STEP_LOCK && thread->kind <= STEP_ATOMIC));
}

/* Before the failing thread ends the process, the others show what they had yet to do. */
static bool end_with_foresight(struct walk *walk, const struct stop *stop, GError **error) {
    uint32_t failing = follower_segment(walk->follower)->thread, ids[THREADS_FORESEEN];
    unsigned count = 0;
    walk->hear(walk, stop, &(struct grant){stop_find(stop, failing), WAKE_PROCEED, 0, 0});
    session_drain(walk->session);
    session_set_tap(walk->session, (struct session_tap){0});
    session_stop_everywhere(walk->session, true);
    walk->foresees = true;
    for (unsigned i = 0; i < stop->count && count < THREADS_FORESEEN; i++)
        if (may_foresee(&stop->threads[i]))
            ids[count++] = stop->threads[i].id;
    for (unsigned i = 0; i < count; i++) {
        for (int steps = 0; stop && steps < STEPS_FORESEEN; steps++) {
            const struct standing *thread = stop_find(stop, ids[i]);
            if (!may_foresee(thread))
                break;
            walk->foresee(walk, thread);
            enum wake wake = thread->wakes & WAKE_PROCEED ? WAKE_PROCEED : WAKE_TIMEOUT;
            stop = session_grant(walk->session, (struct grant){thread, wake, 0, 0}, error);
        }
    }
    if (stop && !stop->ended)
        stop = session_grant(walk->session,
                             (struct grant){stop_find(stop, failing), WAKE_PROCEED, 0, 0}, error);
    return stop;
}

static bool is_about_to_fail(const struct walk *walk, uint64_t length) {
    struct schedule_outcome outcome = walk->schedule->outcome;
    const struct standing *next =
        follower_steps(walk->follower) + 1 == length ? follower_next_thread(walk->follower) : NULL;
    return next && outcome.status && next->detail == (uint64_t)outcome.status &&
           next->kind == (outcome.end == SCHEDULE_EXIT ? STEP_EXIT : STEP_CRASH);
}

static void set_watch(struct walk *walk) {
    uint64_t part = follower_part(walk->follower);
    bool watches = walk->sees && part <= (walk->parts < PARTS_MAX ? REPLAY_STEPS_ALL_SEEN
                                                                  : PARTS_OF_STEP_AFTER_THAT);
    follower_watch(walk->follower, watches ? walk->watched : NULL);
    follower_watch_all(walk->follower, watches && !walk->watched);
    walk->parts += part > 0;
}

static bool take_steps(struct walk *walk, const struct stop *stop, GError **error) {
    struct follower *follower = walk->follower;
    g_autoptr(GArray) windows = windows_of(walk->schedule);
    const struct window *window = (const struct window *)windows->data;
    uint64_t length = schedule_step_count(walk->schedule);
    bool was_cut = walk->schedule->outcome.end >= SCHEDULE_HANG;
    while (stop && (follower_segment(follower) || (follower_part(follower) && !was_cut))) {
        if (is_about_to_fail(walk, length))
            return end_with_foresight(walk, stop, error);
        uint64_t steps = follower_steps(follower);
        while (steps >= window->to)
            window++;
        walk->sees = steps >= window->from;
        set_watch(walk);
        stop = follower_grant(follower, walk->sees ? 1 : window->from - steps, error);
    }
    return stop && follower_finish(follower, error);
}

static bool follow(struct walk *walk, GError **error) {
    walk->follower = follower_new(walk->session, walk->schedule, REPLAY_PATIENCE_MS);
    walk->sees = true;
    set_watch(walk);
    const struct stop *stop =
        follower_start(walk->follower, (struct event_sink){consume, walk}, error);
    session_set_tap(walk->session, (struct session_tap){hear, walk});
    bool followed = stop && take_steps(walk, stop, error);
    session_set_tap(walk->session, (struct session_tap){0});
    follower_abandon(walk->follower);
    follower_free(walk->follower);
    return followed;
}

struct survey {
    struct sharing *sharing;
    GArray *sites;
    GArray *stores;     /* struct standing: the latest, made in a row */
    uint64_t last_read; /* its site, or 0 */
    struct block {
        uint64_t start, size;
    } frees[FREES_KEPT];
    unsigned free_count;
};

/* Stores to the first stack that lead up to a creation only set up its argument. */
static void note_sharing(struct walk *walk, const struct standing *step) {
    struct survey *survey = walk->context;
    if (step->kind == STEP_WRITE && is_on_first_stack(step->object)) {
        g_array_append_val(survey->stores, *step);
        return;
    }
    for (guint i = 0; step->kind != STEP_CREATE && i < survey->stores->len; i++)
        sharing_note(survey->sharing, &g_array_index(survey->stores, struct standing, i));
    g_array_set_size(survey->stores, 0);
    sharing_note(survey->sharing, step);
}

/* A free matters even if nobody else touched the word. So does a use of what it left, and what a
 * thread read just before it waited or crashed. */
static void note_step(struct walk *walk, const struct stop *stop G_GNUC_UNUSED,
                      const struct grant *grant) {
    struct survey *survey = walk->context;
    if (!grant || !walk->sees)
        return;
    const struct standing *step = grant->thread;
    note_sharing(walk, step);
    if (step->kind == STEP_WRITE && step->flags & ACCESS_FREE)
        survey->frees[survey->free_count++ % FREES_KEPT] = (struct block){step->object, step->size};
    for (int i = 0; is_plain_access(step->kind) && i < FREES_KEPT; i++)
        if (step->object - survey->frees[i].start < survey->frees[i].size)
            g_array_append_val(survey->sites, step->site);
    if (survey->last_read && (step->kind == STEP_WAIT || step->kind == STEP_CRASH))
        g_array_append_val(survey->sites, survey->last_read);
    survey->last_read = step->kind == STEP_READ ? step->site : 0;
}

GArray *sites_worth_watching(struct session *session, const struct schedule *schedule) {
    g_autoptr(GArray) telling = g_array_new(false, false, sizeof(uint64_t));
    g_autoptr(GArray) stores = g_array_new(false, false, sizeof(struct standing));
    struct survey survey = {sharing_new(), telling, .stores = stores};
    struct walk walk = {session, schedule, .hear = note_step, .foresee = note_sharing,
                        .context = &survey};
    bool followed = follow(&walk, NULL);
    g_autoptr(GArray) shared = sharing_sites(survey.sharing);
    GArray *sites = sites_union(shared, telling);
    sharing_free(survey.sharing);
    return g_array_set_size(
        sites, followed ? MIN(sites->len, SCHEDULE_SITES_MAX - schedule->sites->len) : 0);
}

/* Events are drained at each step, so that they come in the order of the steps. */
static void tell_step(struct walk *walk, const struct stop *stop, const struct grant *grant) {
    struct story *story = walk->context;
    story->hears_marks = story->awaits_value || !stop->steps;
    story_reach(story, stop, grant);
    if (walk->sees || story->hears_marks)
        session_drain(walk->session);
    uint64_t steps = follower_steps(walk->follower), part = follower_part(walk->follower);
    if (grant && walk->sees)
        story_add_granted(story, stop, grant, (struct step_label){steps + !part, part});
    story->hears_marks = false;
}

static void tell_foreseen(struct walk *walk, const struct standing *step) {
    if (step->kind == STEP_WRITE || step->kind == STEP_ATOMIC)
        story_foresee(walk->context, step);
}

bool story_of_replay(struct story *story, struct session *session, const struct schedule *schedule,
                     const GArray *watched, struct event_sink also, GError **error) {
    struct walk walk = {session,   schedule,      watched,         {story_sink(story), also},
                        tell_step, tell_foreseen, .context = story};
    session_want_stacks(session, true);
    story->memory_model = schedule->memory_model;
    if (!follow(&walk, error))
        return false;
    story_conclude(story, schedule->outcome);
    return true;
}
