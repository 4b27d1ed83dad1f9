/* loop.h: predicts a loop that has no branch but its last. On entry, a run of two trips through the
 * sums that feed its addresses and its test tells how each of them goes on. */
#ifndef TRANSLATE_LOOP_H
#define TRANSLATE_LOOP_H

#include "translate/instruction.h"

enum { MOST_STEPS = 96, NO_STEP = UINT8_MAX };

struct step_of_loop {
    struct sum sum;
    uint8_t target; /* NO_REG if the sum is only looked at */
};

struct loop {
    uint16_t carried; /* the registers that the steps take from the trip before */
    uint8_t condition;
    uint8_t test; /* this step and the next are what the branch compares */
    unsigned count;
    const struct step_of_loop *steps;
};

struct progression {
    uint64_t first;
    int64_t stride;
};

/* `end` is the branch. `address_steps` gets, for each instruction before it, the step that is its
 * operand's address, or NO_STEP. False if no address, or the end, can be predicted. */
bool loop_plan(struct loop *loop, const struct instruction *head, const struct instruction *end,
               uint8_t *address_steps);

/* Returns the number of trips, or 0 if it is not known. `values` gets one for each step. */
uint64_t loop_predict(const struct loop *loop, const uint64_t *registers,
                      struct progression *values);

#endif
