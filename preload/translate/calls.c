/* calls.c: emits calls, returns and indirect jumps.
 *
 * A call is a real call, so that the processor predicts its return, but the address that it pushes
 * is at once replaced with the program's own. The shadow call stack remembers the real one. */
#include "translate/cache.h"
#include "translate/generator.h"
#include "translate/hooks.h"

#define AT_FRAME(reg, field) at_register(reg, offsetof(struct call_frame, field))

static enum reg take(struct generator *generator, uint32_t among) {
    return registers_borrow(generator, among & ~(uint32_t)generator->instruction->reads ?: among);
}

/* Where an indirect branch goes, in a borrowed register other than rcx. */
static enum reg emit_load_destination(struct generator *generator) {
    const struct instruction *instruction = generator->instruction;
    emit_check_before(generator);
    enum reg reg = take(generator, ~bit_of(RCX));
    if (instruction->via != NO_REG) {
        emit_registers(OP_LOAD | WIDE, reg, instruction->via);
        return reg;
    }
    const struct operand *operand = &instruction->operands[0];
    if (operand->absolute)
        emit_load_constant(reg, operand->absolute);
    mark_fault(generator, instruction->pc);
    emit_memory(OP_LOAD | WIDE, reg, operand->absolute ? at_register(reg, 0) : operand->memory);
    return reg;
}

/* Leaves the flags alone: a jump table's cases may share a comparison. */
static void emit_lookup(struct generator *generator, enum reg destination, unsigned mode) {
    registers_borrow(generator, bit_of(RCX));
    emit_load_constant(RCX, 0);
    emit_registers(OP_CRC32 | WIDE, RCX, destination);
    emit_registers(OP_LOAD_HALF, RCX, RCX);
    emit_memory(OP_LOAD, RCX, at_index((uint64_t)cache_jump_table(mode), RCX, 2));
    emit_memory(OP_LEA, RCX, at_register(RCX, (int32_t)(uint64_t)cache_jump_base()));
    emit_memory(OP_STORE | WIDE, RCX, AT_CPU(jump));
    emit_memory(OP_LOAD | WIDE, RCX, at_register(RCX, -(int32_t)sizeof(uint64_t)));
    emit_memory(OP_LEA | WIDE, RCX, (struct memory){.base = RCX, .index = destination});
    uint8_t *found = emit_hop(X86_JRCXZ);
    uint8_t *missing = emit_jump(ALWAYS, NULL);
    code_land(found);
    emit_restores(generator);
    emit_memory(OP_INDIRECT, DIGIT_JUMP, AT_CPU(jump));

    enum area area = code_use(AREA_COLD);
    code_link(missing, code_here());
    emit_memory(OP_STORE | WIDE, destination, AT_CPU(pc));
    emit_restores(generator);
    emit_exit(EXIT_INDIRECT, (struct target){0, mode});
    code_use(area);
}

static struct call_site *call_site_new(const struct generator *generator) {
    struct call_site *site = code_data(sizeof *site);
    site->guest_return = generator->instruction->pc + generator->instruction->length;
    site->mode = generator->region->entry.mode;
    return site;
}

/* A pointer in the global offset table seldom changes once it is bound. */
static void emit_indirect(struct generator *generator, enum reg destination, uint64_t slot,
                          struct call_site *site, unsigned mode) {
    enum { PUSH = 0x68, ENDBR_BYTES = 4 };
    const struct module *module = generator->region->source.module;
    if (slot && module && module_segment(module, slot) && !(mode & MODE_KEEPS_FLAGS)) {
        uint64_t bound = *(const uint64_t *)slot;
        const uint8_t *code = (const uint8_t *)bound;
        bool lazy = range_holds(generator->region->source.range, bound) &&
                    (code[0] == PUSH || code[ENDBR_BYTES] == PUSH);
        emit_memory(OP_CMP | WIDE, destination, at_address(&site->bound));
        uint8_t *other = emit_hop(0x70 + IF_NOT_EQUAL);
        emit_restores(generator);
        struct exit *exit = emit_link(ALWAYS, (struct target){lazy ? 0 : bound, mode});
        site->bound = lazy ? 0 : bound;
        site->unbound = lazy ? (uint32_t)(uint64_t)exit : 0;
        code_land(other);
    }
    emit_lookup(generator, destination, mode);
}

void emit_native_call(uint64_t function) {
    emit_memory(OP_STORE | WIDE, RSP, AT_SLOT(RSP));
    emit_memory(OP_LOAD | WIDE, RSP, AT_CPU(host_stack));
    emit_far(DIGIT_CALL, (const void *)function);
    emit_memory(OP_LOAD | WIDE, RSP, AT_SLOT(RSP));
}

static bool passes_flags(const struct generator *generator, uint64_t after) {
    const struct region *region = generator->region;
    return (region->entry.mode & MODE_KIND) == MODE_PROGRAM && after != region->function.end &&
           region_reads_flags_at(region, after, false);
}

void emit_call(struct generator *generator) {
    const struct instruction *instruction = generator->instruction;
    struct call_site *site = call_site_new(generator);
    struct target after = target_at(generator, site->guest_return);
    bool direct = instruction->flow == FLOW_CALL;
    if (direct && hooks_is_native(instruction->target)) {
        registers_restore(generator, ALL_REGISTERS);
        emit_register_dump(instruction->pc);
        emit_native_call(instruction->target);
        emit_link(ALWAYS, after);
        return;
    }
    unsigned mode = after.mode | (passes_flags(generator, after.pc) ? MODE_KEEPS_FLAGS : 0);
    bool keeps_flags = mode & MODE_KEEPS_FLAGS ||
                       (generator->region->checked && instruction->live_out & STATUS_FLAGS);
    uint64_t slot = direct ? region_plt_slot(generator->region, instruction->target)
                           : instruction->operands[0].absolute;
    bool through_plt = direct && slot && !keeps_flags && generator->region->source.module &&
                       module_segment(generator->region->source.module, slot);
    enum reg destination = direct ? NO_REG : emit_load_destination(generator);
    if (through_plt) {
        destination = take(generator, ~bit_of(RCX));
        emit_load_constant(destination, slot);
        emit_memory(OP_LOAD | WIDE, destination, at_register(destination, 0));
    }

    enum reg scratch =
        registers_borrow(generator, destination == NO_REG ? ALL_REGISTERS : bit_of(RCX));
    emit_memory(OP_LOAD | WIDE, scratch, AT_CPU(top));
    emit_memory(OP_LEA | WIDE, scratch, at_register(scratch, sizeof(struct call_frame)));
    emit_store_constant(WIDE, AT_FRAME(scratch, site), (uint32_t)(uint64_t)site);
    emit_memory(OP_STORE | WIDE, RSP, AT_FRAME(scratch, stack_pointer));
    emit_store_constant(WIDE, AT_FRAME(scratch, context), 0);
    mark_fault(generator, instruction->pc);
    emit_byte(X86_CALL);
    uint8_t *displacement = code_here();
    emit_u32(0);
    site->host_return = (uint64_t)code_here();
    emit_link(ALWAYS, after);

    code_link(displacement, code_here());
    emit_memory(OP_STORE | WIDE, scratch, AT_CPU(top));
    emit_load_constant(scratch, site->guest_return);
    emit_memory(OP_STORE | WIDE, scratch, at_register(RSP, 0));
    generator->borrowed &= (uint16_t)~bit_of(scratch);
    if (destination != NO_REG) {
        emit_indirect(generator, destination, slot, site, mode);
    } else {
        emit_restores(generator);
        emit_link(ALWAYS, (struct target){instruction->target, mode});
    }
}

static void emit_return_through(struct generator *generator, enum reg site, enum reg address) {
    emit_memory(OP_LOAD | WIDE, site, AT_CPU(top));
    emit_memory(OP_LOAD | WIDE, site, AT_FRAME(site, site));
    mark_fault(generator, generator->instruction->pc);
    emit_memory(OP_LOAD | WIDE, address, at_register(RSP, 0));
    emit_memory(OP_CMP | WIDE, address,
                at_register(site, offsetof(struct call_site, guest_return)));
    uint8_t *unexpected = emit_jump(IF_NOT_EQUAL, NULL);
    emit_memory(OP_LOAD | WIDE, site, at_register(site, offsetof(struct call_site, host_return)));
    emit_memory(OP_STORE | WIDE, site, at_register(RSP, 0));
    emit_memory(OP_ARITHMETIC_8 | WIDE, DIGIT_SUB, AT_CPU(top));
    emit_byte(sizeof(struct call_frame));
    emit_restores(generator);
    emit_byte(X86_RET);

    enum area area = code_use(AREA_COLD);
    code_link(unexpected, code_here());
    emit_restores(generator);
    emit_exit(EXIT_RETURN, (struct target){0});
    code_use(area);
}

void emit_return(struct generator *generator) {
    const struct instruction *instruction = generator->instruction;
    if (instruction->popped || generator->region->entry.mode & MODE_KEEPS_FLAGS) {
        emit_restores(generator);
        emit_exit(EXIT_RETURN, (struct target){0})->popped = instruction->popped;
        return;
    }
    enum reg site = registers_borrow(generator, ALL_REGISTERS);
    emit_return_through(generator, site, registers_borrow(generator, ALL_REGISTERS));
}

void emit_native_function(uint64_t function) {
    static struct generator generator;
    static struct region region = {.entry.mode = MODE_MONITOR};
    struct instruction instruction = {.pc = function};
    generator.region = &region;
    generator.instruction = &instruction;
    emit_register_dump(function);
    emit_native_call(function);
    emit_return_through(&generator, R10, R11);
}

/* A tail call leaves no return address, yet its line belongs in a report's stack. */
void note_tail_call(struct generator *generator) {
    const struct region *region = generator->region;
    const struct instruction *instruction = generator->instruction;
    if ((region->entry.mode & MODE_KIND) != MODE_PROGRAM || !region->function.end ||
        instruction->taken >= 0)
        return;
    bool leaves =
        instruction->flow == FLOW_JUMP && !range_holds(region->function, instruction->target);
    if (instruction->flow == FLOW_JUMP
            ? !leaves || (!region_plt_slot(region, instruction->target) &&
                          (instruction->target % 16 ||
                           module_function(region->source.module, instruction->target).start !=
                               instruction->target))
            : !instruction->modrm_offset || region_plt_slot(region, region->entry.pc) ||
                  instruction->pc - region->function.start == 6 /* the first PLT entry */)
        return;
    enum reg frame = take(generator, ALL_REGISTERS);
    emit_memory(OP_LOAD | WIDE, frame, AT_CPU(top));
    emit_store_constant(0, AT_FRAME(frame, context), 0);
    emit_store_constant(0, AT_FRAME(frame, tail_call),
                        (uint32_t)(uint64_t)call_site_new(generator));
    generator->borrowed = 0;
}

void emit_indirect_jump(struct generator *generator) {
    const struct instruction *instruction = generator->instruction;
    unsigned mode = generator->region->entry.mode;
    if (mode == MODE_LOADER && instruction->via == R11) { /* the end of lazy binding */
        emit_exit(EXIT_BOUND, (struct target){0});
        return;
    }
    note_tail_call(generator);
    uint64_t slot = instruction->operands[0].absolute;
    emit_indirect(generator, emit_load_destination(generator), slot,
                  slot ? call_site_new(generator) : NULL, mode);
}
