/* strategy.h: ways to choose among the moves that matter, for one run. */
#ifndef EXPLORE_STRATEGY_H
#define EXPLORE_STRATEGY_H

#include "explore/moves.h"
#include "explore/profile.h"

#define STRATEGIES(X)                  \
    X(STRATEGY_PORTFOLIO, "portfolio") \
    X(STRATEGY_RANDOM, "random")       \
    X(STRATEGY_PCT, "pct")             \
    X(STRATEGY_POS, "pos")             \
    X(STRATEGY_SURW, "surw")           \
    X(STRATEGY_HOLD, "hold")           \
    X(STRATEGY_REVERSE, "reverse")

#define STRATEGY_AS_ENUM(id, name) id,
enum strategy_kind { STRATEGIES(STRATEGY_AS_ENUM) };

enum { PCT_CHANGES_MAX = 4 };

struct strategy {
    enum strategy_kind kind;
    struct dice *dice;
    const struct profile *profile;
    GArray *contenders; /* by thread key */
    uint64_t steps;

    unsigned stickiness;               /* random: the odds against considering a switch */
    bool redraws;                      /* priorities belong to steps rather than threads */
    uint64_t changes[PCT_CHANGES_MAX]; /* pct: the steps after which a thread drops to the bottom */

    uint64_t object;   /* surw: whose steps are ordered uniformly, or 0 for all */
    uint32_t intended; /* 1 + the key of the thread that takes the next of them, or 0 */

    struct point target; /* hold and reverse: where threads wait; its id is 0 if nowhere */
    uint64_t partner;    /* reverse: the point that they wait for */
    const GArray *cycle; /* instead: the sites that close a cycle of locks */
    bool holds_all, leads, retraces, has_held;
    guint retraced; /* steps of the script that leads to the target */
};

/* Plans a run. `kind` is not the portfolio. */
void strategy_begin(struct strategy *strategy, enum strategy_kind kind, struct profile *profile,
                    struct dice *dice);
void strategy_clear(struct strategy *strategy);

const struct move *strategy_choose(struct strategy *strategy, const struct stop *stop,
                                   const struct move *const *moves, unsigned count);
/* Where that thread must not pass unasked. */
struct leash strategy_leash(const struct strategy *strategy, const struct standing *thread);

#endif
