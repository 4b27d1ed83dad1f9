/* sweeps.c: loops that walk arrays. Where a loop has no branch but its last, and counts up to a
 * bound, every address that it will touch is known on entry. Recording them all in one pass is much
 * cheaper than a miss for each. The loop keeps its checks, which now pass. */
#include "translate/generator.h"

enum { MOST_STREAMS = 24, FEWEST_TRIPS = 24, MOST_TRIPS = 1 << 24, PATIENCE = 32, IF_BELOW = 2 };

struct stream {
    struct operand operand; /* as on entry to the loop */
    int32_t stride;
    struct site *site;
};

struct sweep {
    uint32_t enabled;       /* counts down while the loop turns out short */
    uint8_t counter, bound; /* enum reg; the bound is `limit` if NO_REG */
    int32_t step, limit;
    int32_t lead; /* what the first trip has added to the counter when it is compared */
    /* While the loop is emitted. */
    const struct instruction *head, *end;
    unsigned count;
    struct stream streams[MOST_STREAMS];
};

/* What the instructions before `end` add to the register. False if they change it otherwise. */
static bool added_to(unsigned reg, const struct instruction *head, const struct instruction *end,
                     int64_t *sum) {
    *sum = 0;
    for (; head < end; head++) {
        if (!(head->changes & bit_of(reg)))
            continue;
        if (!head->counts)
            return false;
        *sum += head->constant;
    }
    return *sum == (int16_t)*sum;
}

static bool find_counter(struct sweep *sweep) {
    const struct instruction *test = sweep->end;
    while (test > sweep->head && !(test->kills & STATUS_FLAGS))
        test--;
    int64_t steps[2];
    int64_t lead;
    uint8_t registers[] = {test->via, test->compares ? test->compared : NO_REG};
    if (!(test->compares || test->counts) ||
        !added_to(registers[0], sweep->head, sweep->end, &steps[0]) ||
        !added_to(registers[1], sweep->head, sweep->end, &steps[1]) || !steps[0] == !steps[1])
        return false;
    bool swapped = !steps[0];
    added_to(registers[swapped], sweep->head, test + 1, &lead);
    sweep->counter = registers[swapped];
    sweep->bound = registers[!swapped];
    sweep->step = (int32_t)steps[swapped];
    sweep->lead = (int32_t)lead;
    sweep->limit = test->compares ? test->constant : 0;
    return sweep->end->condition == IF_NOT_EQUAL ||
           (sweep->end->condition == IF_BELOW && test->compares && !swapped && sweep->step > 0);
}

void emit_sweep(struct generator *generator) {
    const struct instruction *head = generator->instruction;
    struct sweep sweep = {
        .enabled = PATIENCE, .head = head, .end = &generator->region->instructions[head->loop_end]};
    bool accesses = false;
    for (const struct instruction *at = head; at < sweep.end; at++) {
        if (at->flow != FLOW_NEXT || at->form != FORM_PLAIN || at[1].is_label)
            return;
        accesses |= at->operand_count;
    }
    if (!accesses || sweep.end->flow != FLOW_BRANCH || !find_counter(&sweep))
        return;
    generator->sweep = memcpy(code_data(sizeof sweep), &sweep, sizeof sweep);
    emit_detour(generator, &generator->sweep->enabled, EXIT_SWEEP, generator->sweep);
}

void sweep_note_site(struct generator *generator, struct site *site) {
    struct sweep *sweep = generator->sweep;
    const struct instruction *at = generator->instruction;
    const struct memory *memory = &at->operands[0].memory;
    int64_t base, index, base_so_far, index_so_far;
    if (!sweep || at > sweep->end || sweep->count == MOST_STREAMS || at->operand_count != 1 ||
        memory->narrow || site->size & (site->size - 1) ||
        !added_to(memory->base, sweep->head, sweep->end, &base) ||
        !added_to(memory->index, sweep->head, sweep->end, &index) ||
        !added_to(memory->base, sweep->head, at, &base_so_far) ||
        !added_to(memory->index, sweep->head, at, &index_so_far))
        return;
    struct stream stream = {at->operands[0], (int32_t)(base + index * (1 << memory->scale_log)),
                            site};
    stream.operand.memory.displacement +=
        (int32_t)(base_so_far + index_so_far * (1 << memory->scale_log));
    if (stream.stride)
        sweep->streams[sweep->count++] = stream;
}

void sweep_run(struct thread *self, struct sweep *sweep) {
    const uint64_t *registers = self->cpu.registers;
    uint64_t bound = sweep->bound == NO_REG ? (uint64_t)sweep->limit : registers[sweep->bound];
    int64_t distance = (int64_t)(bound - registers[sweep->counter] - (uint64_t)sweep->lead);
    int64_t trips = distance > INT32_MIN && distance < INT32_MAX ? distance / sweep->step + 1 : 0;
    bool worthwhile = sweep->count && trips >= FEWEST_TRIPS && trips <= MOST_TRIPS;
    uint32_t enabled = sweep->enabled;
    if (enabled != PATIENCE || !worthwhile)
        sweep->enabled = worthwhile ? PATIENCE : enabled - (enabled > 0);
    for (unsigned i = 0; worthwhile && i < sweep->count; i++) {
        const struct stream *stream = &sweep->streams[i];
        shadow_access_ahead(self, operand_address(&self->cpu, &stream->operand), (uint64_t)trips,
                            stream->stride, stream->site);
    }
}
