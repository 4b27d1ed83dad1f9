/* dice.h: random numbers that a seed repeats on any machine (SplitMix64). */
#ifndef EXPLORE_DICE_H
#define EXPLORE_DICE_H

#include <stdbool.h>
#include <stdint.h>

struct dice {
    uint64_t state;
};

static inline uint64_t dice_roll(struct dice *dice) {
    uint64_t bits = dice->state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

static inline uint64_t dice_below(struct dice *dice, uint64_t limit) {
    return (uint64_t)((__uint128_t)dice_roll(dice) * limit >> 64);
}

static inline bool dice_one_in(struct dice *dice, uint64_t odds) {
    return dice_below(dice, odds) == 0;
}

/* Draws one of a stream of items by weight: whether the latest replaces the one kept so far. */
static inline bool dice_prefers(struct dice *dice, uint64_t weight, uint64_t *total) {
    return dice_below(dice, *total += weight) < weight;
}

#endif
