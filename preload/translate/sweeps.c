/* sweeps.c: loops that walk arrays. Where a loop has no branch but its last, and counts up to a
 * bound, every address that it will touch is known on entry. Recording them all in one pass is much
 * cheaper than a miss for each. If that succeeds, a copy of the loop runs that leaves out their
 * checks. An integer load keeps its check, since it may be an acquire. */
#include <stdlib.h>

#include "translate/generator.h"

enum { MOST_STREAMS = 24, FEWEST_TRIPS = 24, MOST_TRIPS = 1 << 24, PATIENCE = 32, IF_BELOW = 2 };

struct stream {
    struct operand operand; /* as on entry to the loop */
    int32_t stride;
    struct site *site;
    struct site *joined; /* stands for several streams that lie side by side, or NULL */
    bool keeps_check;
};

struct sweep {
    uint32_t enabled;       /* counts down while the loop turns out short */
    uint8_t counter, bound; /* enum reg; the bound is `limit` if NO_REG */
    int32_t step, limit;
    int32_t lead;        /* what the first trip has added to the counter when it is compared */
    const uint8_t *copy; /* NULL if there is none */
    /* While the loop is emitted. */
    const struct instruction *head, *end;
    bool copying;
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

/* Whether the instruction's addresses are known on entry. */
static bool find_stream(const struct sweep *sweep, const struct instruction *at,
                        struct stream *stream) {
    const struct operand *operand = &at->operands[0];
    const struct memory *memory = &operand->memory;
    int64_t base, index, base_so_far, index_so_far;
    if (at->operand_count != 1 || memory->narrow || operand->size & (operand->size - 1) ||
        !added_to(memory->base, sweep->head, sweep->end, &base) ||
        !added_to(memory->index, sweep->head, sweep->end, &index) ||
        !added_to(memory->base, sweep->head, at, &base_so_far) ||
        !added_to(memory->index, sweep->head, at, &index_so_far))
        return false;
    *stream =
        (struct stream){*operand, (int32_t)(base + index * (1 << memory->scale_log)),
                        .keeps_check = operand->flags == ACCESS_WORD && !at->uses_vector_register};
    stream->operand.memory.displacement +=
        (int32_t)(base_so_far + index_so_far * (1 << memory->scale_log));
    return stream->stride != 0;
}

/* Any other store might publish, and what follows it must then be recorded again. */
static bool is_worth_a_copy(const struct generator *generator, const struct sweep *sweep) {
    unsigned streams = 0;
    bool saves = false;
    for (const struct instruction *at = sweep->head; at < sweep->end; at++) {
        struct stream stream;
        if (!is_checked(generator->region, at))
            continue;
        if (find_stream(sweep, at, &stream)) {
            streams++;
            saves |= !stream.keeps_check;
        } else if (at->operand_count > 1 || at->operands[0].flags & ACCESS_WRITE) {
            return false;
        }
    }
    return saves && streams <= MOST_STREAMS && sweep->end->next >= 0;
}

static void emit_copy(struct generator *generator, struct sweep *sweep) {
    const struct instruction *all = generator->region->instructions;
    int head = (int)(sweep->head - all);
    uint16_t on_entry = generator->spilled;
    uint8_t *past = emit_jump(ALWAYS, NULL);
    sweep->copy = code_here();
    sweep->copying = true;
    registers_conform(generator, head);
    generator->spilled = registers_at_label(generator, head);
    const uint8_t *top = code_here();
    for (const struct instruction *at = sweep->head; at < sweep->end; at++)
        emit_instruction(generator, at);
    generator->instruction = sweep->end;
    generator->spilled &= (uint16_t)sweep->end->live_in;
    registers_conform(generator, head);
    emit_jump(sweep->end->condition, top);
    emit_edge(generator, ALWAYS, sweep->end->next, 0);
    code_link(past, code_here());
    sweep->copying = false;
    generator->instruction = sweep->head;
    generator->spilled = on_entry;
    generator->borrowed = 0;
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
    if (is_worth_a_copy(generator, &sweep))
        emit_copy(generator, generator->sweep);
}

bool sweep_replaces_check(const struct generator *generator) {
    struct stream stream;
    return generator->sweep && generator->sweep->copying &&
           find_stream(generator->sweep, generator->instruction, &stream) && !stream.keeps_check;
}

/* An unrolled loop walks one array with several vector instructions. */
static bool join(struct stream *known, const struct stream *added) {
    struct memory *first = &known->operand.memory;
    const struct memory *second = &added->operand.memory;
    int32_t size = known->joined ? known->joined->size : known->operand.size;
    int32_t distance = second->displacement - first->displacement;
    if (added->operand.size <= WORD_BYTES || known->operand.size != added->operand.size ||
        known->operand.flags != added->operand.flags || first->base != second->base ||
        first->index != second->index || first->scale_log != second->scale_log ||
        first->segment != second->segment || size + added->operand.size > abs(known->stride) ||
        (distance != size && distance != -added->operand.size))
        return false;
    if (!known->joined) {
        known->joined = site_new(known->site->pc, 0, known->site->flags | ACCESS_NEARBY);
        known->joined->exact_runs = 0;
    }
    known->joined->size = (uint16_t)(size + added->operand.size);
    first->displacement = MIN(first->displacement, second->displacement);
    return true;
}

void sweep_note_site(struct generator *generator, struct site *site) {
    struct sweep *sweep = generator->sweep;
    struct stream stream;
    if (!sweep || sweep->copying || generator->instruction > sweep->end ||
        sweep->count == MOST_STREAMS || !find_stream(sweep, generator->instruction, &stream))
        return;
    stream.site = site;
    for (unsigned i = 0; i < sweep->count; i++)
        if (join(&sweep->streams[i], &stream))
            return;
    sweep->streams[sweep->count++] = stream;
}

const uint8_t *sweep_run(struct thread *self, struct sweep *sweep) {
    const uint64_t *registers = self->cpu.registers;
    uint64_t bound = sweep->bound == NO_REG ? (uint64_t)sweep->limit : registers[sweep->bound];
    int64_t distance = (int64_t)(bound - registers[sweep->counter] - (uint64_t)sweep->lead);
    int64_t trips = distance > INT32_MIN && distance < INT32_MAX ? distance / sweep->step + 1 : 0;
    bool worthwhile = sweep->count && trips >= FEWEST_TRIPS && trips <= MOST_TRIPS;
    uint32_t enabled = sweep->enabled;
    if (enabled != PATIENCE || !worthwhile)
        sweep->enabled = worthwhile ? PATIENCE : enabled - (enabled > 0);
    /* Else the number of trips is only a lower bound. */
    bool replaced = worthwhile && distance % sweep->step == 0;
    for (unsigned i = 0; worthwhile && i < sweep->count; i++) {
        const struct stream *stream = &sweep->streams[i];
        struct site *site =
            stream->joined && !stream->site->exact_runs ? stream->joined : stream->site;
        replaced &= shadow_access_ahead(self, operand_address(&self->cpu, &stream->operand),
                                        (uint64_t)trips, stream->stride, site) ||
                    stream->keeps_check;
    }
    return replaced ? sweep->copy : NULL;
}
