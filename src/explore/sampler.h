/* sampler.h: plans and chooses one random schedule after another. */
#ifndef EXPLORE_SAMPLER_H
#define EXPLORE_SAMPLER_H

#include "explore/runner.h"
#include "explore/strategy.h"

struct sampler;

/* A run has at most `early_wakes` timeouts and spurious wake-ups that need not have happened. */
struct sampler *sampler_new(struct profile *profile, enum strategy_kind kind, uint64_t seed,
                            unsigned early_wakes);
void sampler_free(struct sampler *sampler);

/* Fills in the setup, but for its seed. */
struct chooser sampler_plan(struct sampler *sampler, struct setup *setup);
void sampler_learn(struct sampler *sampler, const struct history *history);

#endif
