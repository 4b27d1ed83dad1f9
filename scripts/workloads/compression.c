/* Each thread makes text and finds its matches as an LZ77 compressor does, with hash chains. */
#include <string.h>

#include "workload.h"

enum { BLOCK = 1 << 18, WINDOW = 1 << 15, LONGEST = 64, TRIES = 24 };

struct compressor {
    uint8_t text[BLOCK + LONGEST], output[2 * BLOCK];
    uint32_t head[WINDOW], previous[WINDOW];
};

static size_t compress(struct compressor *state) {
    size_t written = 0;
    memset(state->head, 0, sizeof state->head);
    for (uint32_t at = 1; at < BLOCK;) {
        const uint8_t *here = state->text + at;
        uint32_t *head = &state->head[(here[0] << 10 ^ here[1] << 5 ^ here[2]) % WINDOW];
        uint32_t best = 0, from = *head;
        state->previous[at % WINDOW] = from;
        *head = at;
        for (int tries = 0; tries < TRIES && from && at - from < WINDOW; tries++) {
            uint32_t length = 0;
            while (length < LONGEST && state->text[from + length] == here[length])
                length++;
            best = length > best ? length : best;
            from = state->previous[from % WINDOW];
        }
        state->output[written++] = best < 3 ? *here : (uint8_t)best;
        at += best < 3 ? 1 : best;
    }
    return written;
}

static void *work(void *index) {
    struct compressor *state = calloc(1, sizeof *state);
    uint64_t dice = (uint64_t)index, total = 0;
    for (long block = 0; block < amount; block++) {
        for (size_t at = 0; at < BLOCK;)
            for (uint64_t word = next_random(&dice) % 900, left = 3 + word % 6; left--;)
                state->text[at++] = (uint8_t)('a' + next_random(&word) % 9);
        total += compress(state);
    }
    free(state);
    return (void *)total;
}

WORKLOAD_MAIN(on_threads(2, work))
