/* strategy.c: every strategy but the random walk runs the thread of highest priority that is not
 * held. They differ in when priorities change and in whom they hold.
 *
 *   pct      a few threads drop to the bottom at random steps (Burckhardt et al., ASPLOS 2010)
 *   pos      a step draws its priority, again when a conflicting one runs (Yuan et al., CAV 2018)
 *   surw     steps on one object are ordered uniformly (Zhao et al., ASPLOS 2025)
 *   hold     threads wait at one point until nothing else can run
 *   reverse  one waits for the step that once came after its own, or all for a cycle of locks */
#include "explore/strategy.h"

#define TOP_PRIORITY UINT64_MAX

struct contender {
    uint64_t priority; /* 0: not drawn */
    uint64_t remaining;
    bool waits, released;
};

static struct contender *contender_of(const struct strategy *strategy, uint32_t key) {
    return ELEMENT(strategy->contenders, struct contender, key);
}

static void plan_pct(struct strategy *strategy) {
    unsigned changes =
        1 + dice_below(strategy->dice, 1 + dice_below(strategy->dice, PCT_CHANGES_MAX));
    for (unsigned i = 0; i < changes; i++)
        strategy->changes[i] = 1 + dice_below(strategy->dice, strategy->profile->latest->len + 1);
}

/* The object is drawn by way of a point, so that a busy one does not crowd out the rest. */
static void plan_surw(struct strategy *strategy) {
    const GArray *latest = strategy->profile->latest;
    const GPtrArray *points = strategy->profile->contended;
    const struct point *point = points->len && dice_one_in(strategy->dice, 2)
                                    ? points->pdata[dice_below(strategy->dice, points->len)]
                                    : NULL;
    const struct step *steps = (const struct step *)latest->data;
    uint64_t total = 0;
    for (guint i = 0; point && i < latest->len; i++)
        if (steps[i].site == point->site && dice_prefers(strategy->dice, 1, &total))
            strategy->object = steps[i].object;
    for (guint i = 0; i < latest->len; i++)
        contender_of(strategy, steps[i].key)->remaining +=
            !strategy->object || steps[i].object == strategy->object;
}

static double jittered(struct dice *dice, unsigned promise) {
    enum { JITTER = 1024 };
    return promise * (double)(JITTER + dice_below(dice, JITTER));
}

/* Each point gets its tries in proportion to its promise, the most promising first. One that a
 * thread comes to often has more to try. */
static void plan_target(struct strategy *strategy, struct profile *profile) {
    enum { WEAR = 16, ARRIVALS_COUNTED = 4 };
    struct dice *dice = strategy->dice;
    struct point *best = NULL;
    double best_score = 0;
    for (guint i = 0; i < profile->contended->len; i++) {
        struct point *point = profile->contended->pdata[i];
        double wear = (double)WEAR / (2 + MIN(point->most_arrivals, ARRIVALS_COUNTED));
        double score = jittered(dice, point->promise) / (1 + wear * point->tries);
        if (score > best_score) {
            best = point;
            best_score = score;
        }
    }
    if (!best)
        return;
    profile->holds_are_worn = best->tries >= 4;
    /* First all that come here, if there are several; then one, ahead of all others; then any way.
     */
    unsigned attempt = best->tries++ + (best->threads <= 1);
    strategy->target = *best;
    strategy->holds_all = attempt == 0 || (attempt > 1 && dice_one_in(dice, 3));
    strategy->retraces =
        best->threads > 1 ? attempt > 1 && dice_one_in(dice, 3) : dice_one_in(dice, 2);
    strategy->leads = !strategy->retraces && (attempt <= 1 || !dice_one_in(dice, 4));
    strategy->redraws = dice_one_in(dice, 4);
}

/* A point is reached by many threads and many times, and few of those arrivals meet any given
 * step. So this takes an order that a run really had, the least tried and least seen first. */
static void plan_reversal(struct strategy *strategy, struct profile *profile) {
    enum { WEAR = 4 };
    struct dice *dice = strategy->dice;
    struct meeting *best = NULL;
    double best_score = 0;
    for (guint i = 0; i < profile->meetings->len; i++) {
        struct meeting *meeting = profile->meetings->pdata[i];
        double score =
            jittered(dice, profile_promise_of_reversing(profile, meeting)) /
            (1 + meeting->is_reversed + WEAR * meeting->tries + meeting->first_alike->tries_alike);
        if (score > best_score) {
            best = meeting;
            best_score = score;
        }
    }
    if (!best)
        return;
    profile->reversals_are_worn = best->tries >= 2;
    best->first_alike->tries_alike++;
    strategy->target = *best->point;
    strategy->target.arrival = best->arrival;
    strategy->partner = best->partner->id;
    strategy->retraces = !dice_one_in(dice, 3);
    strategy->leads = !strategy->retraces;
    strategy->redraws = best->tries++ && dice_one_in(dice, 2);
}

void strategy_begin(struct strategy *strategy, enum strategy_kind kind, struct profile *profile,
                    struct dice *dice) {
    GArray *contenders = strategy->contenders ?: g_array_new(false, true, sizeof(struct contender));
    *strategy = (struct strategy){.kind = kind,
                                  .dice = dice,
                                  .profile = profile,
                                  .contenders = g_array_set_size(contenders, 0),
                                  .stickiness = 1 << dice_below(dice, 1 + dice_below(dice, 6)),
                                  .redraws = kind == STRATEGY_POS || kind == STRATEGY_SURW};
    GPtrArray *cycles = profile->cycles;
    if (kind == STRATEGY_PCT) {
        plan_pct(strategy);
    } else if (kind == STRATEGY_SURW) {
        plan_surw(strategy);
    } else if (kind == STRATEGY_REVERSE && cycles->len &&
               (profile->cycles_tried < cycles->len || dice_one_in(dice, 4))) {
        strategy->cycle = cycles->pdata[profile->cycles_tried++ % cycles->len];
    } else if (kind == STRATEGY_REVERSE) {
        plan_reversal(strategy, profile);
    } else if (kind == STRATEGY_HOLD) {
        plan_target(strategy, profile);
    }
}

void strategy_clear(struct strategy *strategy) {
    g_clear_pointer(&strategy->contenders, g_array_unref);
}

static bool is_ordered_uniformly(const struct strategy *strategy, const struct standing *thread) {
    return strategy->kind == STRATEGY_SURW &&
           (!strategy->object || thread->object == strategy->object);
}

static bool is_at_target(const struct strategy *strategy, const struct standing *thread) {
    for (guint i = 0; strategy->cycle && i < strategy->cycle->len; i++)
        if (thread->site == g_array_index(strategy->cycle, uint64_t, i))
            return true;
    return strategy->target.id && thread->site == strategy->target.site &&
           thread->kind == strategy->target.kind;
}

static bool may_be_held(const struct strategy *strategy, const struct standing *thread) {
    return !contender_of(strategy, thread->key)->released &&
           (strategy->cycle || strategy->holds_all || thread->key == strategy->target.arrival.key);
}

static bool is_held(const struct strategy *strategy, const struct standing *thread) {
    if (is_ordered_uniformly(strategy, thread))
        return strategy->intended != thread->key + 1;
    return is_at_target(strategy, thread) && may_be_held(strategy, thread) &&
           thread->visit >= strategy->target.arrival.nth;
}

struct leash strategy_leash(const struct strategy *strategy, const struct standing *thread) {
    return (struct leash){.site = may_be_held(strategy, thread) ? strategy->target.site : 0,
                          .site_visit = strategy->target.arrival.nth};
}

/* Threads that are bound for the target go first, so that the others find them there. The main
 * thread is next until then, since they may need it to give them work. */
static uint64_t priority_of(const struct strategy *strategy, const struct standing *thread) {
    struct contender *contender = contender_of(strategy, thread->key);
    if (!contender->priority)
        contender->priority = UINT32_MAX + (dice_roll(strategy->dice) >> 3);
    bool leads = strategy->leads && !contender->released &&
                 (strategy->holds_all
                      ? profile_has_visited(strategy->profile, strategy->target.id, thread->key)
                      : thread->key == strategy->target.arrival.key);
    bool helps = strategy->leads && !strategy->has_held && thread->key == 0;
    return contender->priority | (uint64_t)leads << 63 | (uint64_t)helps << 62;
}

/* By the steps that each has left, among those that can take one now if `ready` is given. */
static void draw_intended(struct strategy *strategy, const struct stop *stop,
                          const struct move *const *ready, unsigned count) {
    enum { WEIGHT_OF_A_STEP = 16 };
    uint64_t total = 0;
    for (unsigned i = 0; i < (ready ? count : stop->count); i++) {
        uint32_t key = ready ? ready[i]->thread->key : stop->threads[i].key;
        if (dice_prefers(strategy->dice,
                         1 + contender_of(strategy, key)->remaining * WEIGHT_OF_A_STEP, &total))
            strategy->intended = key + 1;
    }
}

static const struct move *highest(struct strategy *strategy, const struct move *const *moves,
                                  unsigned count, bool even_if_held) {
    const struct move *best = NULL;
    uint64_t best_priority = 0;
    for (unsigned i = 0; i < count; i++) {
        const struct standing *thread = moves[i]->thread;
        bool waits = is_held(strategy, thread);
        contender_of(strategy, thread->key)->waits = waits;
        strategy->has_held |= waits;
        if ((even_if_held || !waits) && priority_of(strategy, thread) > best_priority) {
            best = moves[i];
            best_priority = priority_of(strategy, thread);
        }
    }
    return best;
}

static void note_choice(struct strategy *strategy, const struct move *chosen,
                        const struct move *const *moves, unsigned count) {
    const struct standing *thread = chosen->thread;
    struct step step = step_of(thread, chosen->wake);
    bool is_partner = point_id(thread->kind, thread->site) == strategy->partner;
    for (unsigned i = 0; (strategy->redraws || is_partner) && i < count; i++) {
        struct step other = step_of(moves[i]->thread, moves[i]->wake);
        struct contender *rival = contender_of(strategy, other.key);
        if (moves[i] != chosen && !steps_conflict(&step, &other))
            continue;
        if (is_partner && rival->waits && moves[i] != chosen) {
            rival->released = true;
            rival->priority = TOP_PRIORITY;
        } else if (strategy->redraws) {
            rival->priority = 0;
        }
    }
    struct contender *contender = contender_of(strategy, thread->key);
    contender->released |= contender->waits && !strategy->cycle;
    if (is_ordered_uniformly(strategy, thread)) {
        contender->remaining -= contender->remaining > 0;
        strategy->intended = 0;
    }
    strategy->steps++;
    bool drops = is_yield(thread->kind);
    for (int i = 0; i < PCT_CHANGES_MAX; i++)
        drops |= strategy->changes[i] == strategy->steps;
    if (drops)
        contender->priority = strategy->redraws ? 0 : UINT32_MAX - strategy->steps;
}

static const struct move *walk(const struct strategy *strategy, const struct stop *stop,
                               const struct move *const *moves, unsigned count) {
    if (!dice_one_in(strategy->dice, strategy->stickiness))
        for (unsigned i = 0; i < count; i++)
            if (moves[i]->thread == stop->last)
                return moves[i];
    return moves[dice_below(strategy->dice, count)];
}

/* Some points are reached in few orders, so this takes the one that led there before. */
static const struct move *retrace(struct strategy *strategy, const struct move *const *moves,
                                  unsigned count) {
    const struct arrival *arrival = &strategy->target.arrival;
    for (; strategy->retraces && arrival->script && strategy->retraced < arrival->script->len;
         strategy->retraced++) {
        const struct step *step = &g_array_index(arrival->script, struct step, strategy->retraced);
        if (step->key == arrival->key && step->visit == arrival->nth &&
            point_id(step->kind, step->site) == strategy->target.id)
            break;
        for (unsigned i = 0; i < count; i++) {
            if (moves[i]->thread->key != step->key || moves[i]->early)
                continue;
            strategy->retraced += moves[i]->thread->site == step->site;
            return moves[i];
        }
    }
    return NULL;
}

const struct move *strategy_choose(struct strategy *strategy, const struct stop *stop,
                                   const struct move *const *moves, unsigned count) {
    if (strategy->kind == STRATEGY_RANDOM)
        return walk(strategy, stop, moves, count);
    if (strategy->kind == STRATEGY_SURW && !strategy->intended)
        draw_intended(strategy, stop, NULL, 0);
    const struct move *chosen =
        retrace(strategy, moves, count) ?: highest(strategy, moves, count, false);
    if (!chosen && strategy->kind == STRATEGY_SURW)
        draw_intended(strategy, stop, moves, count);
    chosen = chosen ?: highest(strategy, moves, count, strategy->kind != STRATEGY_SURW);
    g_assert(chosen);
    note_choice(strategy, chosen, moves, count);
    return chosen;
}
