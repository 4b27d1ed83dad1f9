/* minimise.c: edits a failing run as a list of turns, each "this thread, until it stands there".
 * Such a list still means something once turns are dropped or the sites change.
 * Invariant: `best` is always a run that really happened, and failed as the first did. */
#include "explore/minimise.h"

#include "base/progress.h"
#include "explore/profile.h"

enum { RUNS_MAX = 2000, SECONDS_MAX = 8, STARVATION_STEPS = 20000, BUDGET = 4096 };

struct stint {
    uint32_t key, choice;
    uint8_t wake, until_kind; /* the wake and the choice are those of its first step */
    uint32_t nth;             /* it ends before the thread's nth such step; 0: when it must */
    uint32_t spins;           /* the steps that it takes when it could give way */
    uint64_t until_site;
};

struct minimiser {
    struct runner *runner;
    struct history *best, *trial;
    GArray *turns; /* of the best */
    unsigned runs;
    int64_t deadline;
    GError *error;
};

static uint64_t *count_of(struct table *counts, uint32_t key, uint8_t kind, uint64_t site) {
    return &map_insert(counts, hash_pair(point_id(kind, site), key))->number;
}

static GArray *turns_of(const struct history *history) {
    GArray *turns = g_array_new(false, false, sizeof(struct stint));
    const struct step *last = NULL;
    for (guint i = 0; i < MIN(history->steps->len, STUDIED_STEPS_MAX); i++) {
        const struct step *step = history_step(history, i);
        bool goes_on = last && last->key == step->key;
        if (!goes_on || step->wake != WAKE_PROCEED || step->choice) {
            if (last && (goes_on || last->preempted || is_yield(last->next_kind))) {
                struct stint *turn = &g_array_index(turns, struct stint, turns->len - 1);
                turn->until_kind = last->next_kind;
                turn->until_site = last->next_site;
                turn->nth = last->next_visit;
            }
            struct stint turn = {.key = step->key, .choice = step->choice, .wake = step->wake};
            g_array_append_val(turns, turn);
        }
        g_array_index(turns, struct stint, turns->len - 1).spins += step->insisted;
        last = step;
    }
    return turns;
}

/* Following turns. */

struct guide {
    const GArray *turns;
    guint turn;
    bool begun;
    uint32_t spins;
    struct table counts; /* the latest visits taken */
};

static bool follow_turn(struct guide *guide, const struct stop *stop, const struct moves *moves,
                        struct grant *grant) {
    const struct stint *turn = &g_array_index(guide->turns, struct stint, guide->turn);
    const struct standing *thread = stop->threads;
    while (thread < stop->threads + stop->count && thread->key != turn->key)
        thread++;
    if (thread == stop->threads + stop->count)
        return false;
    bool is_there = thread->kind == turn->until_kind && thread->site == turn->until_site;
    if (turn->nth && (is_there ? thread->visit
                               : *count_of(&guide->counts, turn->key, turn->until_kind,
                                           turn->until_site)) >= turn->nth)
        return false;
    *grant = (struct grant){thread, WAKE_PROCEED, 0, 0};
    if (!guide->begun && turn->choice < thread->choices)
        grant->choice = turn->choice;
    if (!guide->begun && turn->wake != WAKE_PROCEED && thread->wakes & turn->wake) {
        grant->wake = turn->wake;
        return true;
    }
    return thread->wakes & WAKE_PROCEED &&
           (moves_find(moves, thread) ||
            (moves_is_spinning(moves, thread) && guide->spins++ < turn->spins));
}

static bool follow(void *context, const struct stop *stop, const struct moves *moves,
                   struct decision *decision) {
    struct guide *guide = context;
    struct grant *grant = &decision->grant;
    while (guide->turn < guide->turns->len && !follow_turn(guide, stop, moves, grant)) {
        guide->turn++;
        guide->begun = false;
        guide->spins = 0;
    }
    guide->begun = true;
    if (guide->turn == guide->turns->len) {
        const struct move *move = moves_longest_waiting(moves);
        if (moves_would_preempt(moves, stop->last) &&
            moves_waited(moves, move->thread) < STARVATION_STEPS)
            move = moves_find(moves, stop->last);
        *grant = (struct grant){move->thread, move->wake, 0, 0};
    } else {
        const struct stint *turn = &g_array_index(guide->turns, struct stint, guide->turn);
        decision->leash =
            (struct leash){.site = turn->nth ? turn->until_site : 0, .site_visit = turn->nth};
    }
    const struct standing *thread = grant->thread;
    *count_of(&guide->counts, thread->key, thread->kind, thread->site) = thread->visit;
    decision_hurry(decision, BUDGET);
    return true;
}

/* Trials. */

static uint64_t last_site(const struct history *history) {
    guint count = history->steps->len;
    return count && history->outcome.end <= RUN_SIGNALLED ? history_step(history, count - 1)->site
                                                          : 0;
}

static uint64_t surprises_in(const struct history *history) {
    return history_preemptions(history) + history_early_wakes(history) +
           history_stale_loads(history);
}

static uint64_t cost_of(const struct history *history, const GArray *turns) {
    uint64_t preemptions = history_preemptions(history);
    return surprises_in(history) << 42 | preemptions << 21 | turns->len;
}

static bool has_effort_left(const struct minimiser *minimiser) {
    return !minimiser->error && !*minimiser->runner->interrupted && minimiser->runs < RUNS_MAX &&
           g_get_monotonic_time() < minimiser->deadline;
}

/* Keeps the run if it fails alike and is simpler, or no less simple with other sites. */
static bool try_turns(struct minimiser *minimiser, const GArray *turns, GArray *sites) {
    struct history *best = minimiser->best, *trial = minimiser->trial;
    struct setup setup = best->setup;
    setup.sites = sites ?: setup.sites;
    struct guide guide = {.turns = turns};
    minimiser->runs++;
    bool ran = runner_run(minimiser->runner, &setup, (struct chooser){follow, &guide},
                          (struct event_sink){0}, trial, &minimiser->error);
    table_clear(&guide.counts);
    if (!ran || trial->outcome.end != best->outcome.end ||
        trial->outcome.status != best->outcome.status || last_site(trial) != last_site(best))
        return false;
    g_autoptr(GArray) taken = turns_of(trial);
    if (cost_of(trial, taken) >= cost_of(best, minimiser->turns) + (sites != NULL))
        return false;
    minimiser->trial = best;
    minimiser->best = trial;
    g_array_unref(minimiser->turns);
    minimiser->turns = g_steal_pointer(&taken);
    return true;
}

static void try_fewer_sites(struct minimiser *minimiser, const GArray *shared) {
    g_autoptr(GArray) needed = g_array_new(false, false, sizeof(uint64_t));
    for (guint i = 0; i < minimiser->turns->len; i++) {
        const struct stint *turn = &g_array_index(minimiser->turns, struct stint, i);
        if (turn->nth && is_plain_access(turn->until_kind))
            g_array_append_val(needed, turn->until_site);
    }
    g_autoptr(GArray) sites = sites_union(shared, needed);
    if (has_effort_left(minimiser))
        try_turns(minimiser, minimiser->turns, sites);
}

/* Edits of `count` turns from `first`. Each returns whether it changed anything. */

static bool drop_turns(GArray *turns, guint first, guint count) {
    g_array_remove_range(turns, first, count);
    return true;
}

static bool let_run_on(GArray *turns, guint first, guint count) {
    bool changed = false;
    for (guint i = first; i < first + count; i++) {
        changed |= g_array_index(turns, struct stint, i).nth;
        g_array_index(turns, struct stint, i).nth = 0;
    }
    return changed;
}

static bool choose_as_usual(GArray *turns, guint first, guint count) {
    bool changed = false;
    for (struct stint *turn = &g_array_index(turns, struct stint, first); count--; turn++) {
        changed |= turn->choice;
        turn->choice = 0;
    }
    return changed;
}

static bool take_next_turn_early(GArray *turns, guint first, guint count) {
    struct stint *all = (struct stint *)turns->data;
    for (guint i = first + 2; count == 1 && i < turns->len; i++) {
        struct stint next = all[i];
        if (next.key == all[first].key) {
            g_array_insert_val(g_array_remove_index(turns, i), first + 1, next);
            return true;
        }
    }
    return false;
}

static bool put_off_thread(GArray *turns, guint first, guint count) {
    uint32_t key = g_array_index(turns, struct stint, first).key;
    guint kept = first, before = turns->len;
    for (guint i = first; i < before; i++)
        if (g_array_index(turns, struct stint, i).key != key)
            g_array_index(turns, struct stint, kept++) = g_array_index(turns, struct stint, i);
    g_array_set_size(turns, kept);
    return count == 1 && kept + 1 < before;
}

static bool sweep(struct minimiser *minimiser, guint size) {
    static bool (*const edits[])(GArray *, guint, guint) = {drop_turns, let_run_on, choose_as_usual,
                                                            take_next_turn_early, put_off_thread};
    bool improved = false;
    for (guint first = 0; first < minimiser->turns->len && has_effort_left(minimiser);) {
        bool kept = false;
        for (size_t i = 0; !kept && i < G_N_ELEMENTS(edits) && has_effort_left(minimiser); i++) {
            progress_show("minimising a failing run of %u turns", minimiser->turns->len);
            g_autoptr(GArray) turns = g_array_copy(minimiser->turns);
            kept = edits[i](turns, first, MIN(size, turns->len - first)) &&
                   try_turns(minimiser, turns, NULL);
        }
        improved |= kept;
        first += kept ? 0 : size;
    }
    return improved;
}

bool minimise(struct runner *runner, struct history **failure, const GArray *shared,
              GError **error) {
    struct minimiser minimiser = {runner, *failure, history_new(), turns_of(*failure),
                                  .deadline = g_get_monotonic_time() +
                                              (int64_t)SECONDS_MAX * G_USEC_PER_SEC};
    try_fewer_sites(&minimiser, shared);
    for (bool improved = true; improved;) {
        improved = false;
        for (guint size = minimiser.turns->len; size > 0; size /= 2)
            if (surprises_in(minimiser.best) > 0)
                improved |= sweep(&minimiser, size);
    }
    try_fewer_sites(&minimiser, shared);
    *failure = minimiser.best;
    history_free(minimiser.trial);
    g_array_unref(minimiser.turns);
    if (minimiser.error)
        g_propagate_error(error, minimiser.error);
    return !minimiser.error;
}
