/* checks.c: emits the check that goes with each access.
 *
 * A store is checked before it happens, and a load that could be an acquire afterwards. So a thread
 * that loads a value always finds the store of it in the cell. */
#include "translate/generator.h"

enum { WIDEST_INLINE = 64, SIZE_CLASSES = 4, LOW_BYTE_VALUES = 256 };
enum check_kind { CHECK_READ, CHECK_WRITE, CHECK_WORD_WRITE, CHECK_KINDS };

/* By the low byte of an address: the bits of a cell's state that must equal the thread's filter. */
static uint64_t (*filter_masks)[SIZE_CLASSES][LOW_BYTE_VALUES];
static uint64_t *address_mask;

void checks_start(void) {
    address_mask = code_data(sizeof *address_mask);
    *address_mask = SHADOW_ADDRESS_MASK;
    filter_masks = code_data(CHECK_KINDS * sizeof *filter_masks);
}

static const uint64_t *masks_for(enum check_kind kind, unsigned size) {
    uint64_t *masks = filter_masks[kind][__builtin_ctz(MIN(size, WORD_BYTES))];
    for (unsigned low = masks[0] ? LOW_BYTE_VALUES : 0; low < LOW_BYTE_VALUES; low++) {
        uint64_t bytes = ((1U << MIN(size, WORD_BYTES)) - 1) << low % WORD_BYTES;
        uint64_t moment = UINT64_MAX << FILTER_SHIFT;
        bool publishing = kind == CHECK_WORD_WRITE && low % size == 0;
        masks[low] = kind == CHECK_READ ? moment | bytes
                     : bytes > ALL_BYTES
                         ? 0
                         : moment | bytes << CELL_UNWRITTEN_SHIFT | (publishing ? CELL_BULK : 0);
    }
    return masks;
}

struct site *site_new(uint64_t pc, uint16_t size, uint8_t flags) {
    struct site *site = code_data(sizeof *site);
    site_init(site, pc, size, flags);
    return site;
}

void emit_thunk(void (*thunk)(void), enum reg first, const void *second) {
    emit_memory(OP_STORE | WIDE, RSP, AT_SLOT(RSP));
    emit_memory(OP_LOAD | WIDE, RSP, AT_CPU(host_stack));
    emit_push(first == NO_REG ? RAX : first);
    emit_push_constant((uint32_t)(uint64_t)second);
    emit_far(DIGIT_CALL, thunk);
    emit_memory(OP_LOAD | WIDE, RSP, AT_SLOT(RSP));
}

static bool is_private(const struct region *region, const struct instruction *instruction,
                       const struct operand *operand) {
    const struct memory *memory = &operand->memory;
    bool in_libc = (region->entry.mode & MODE_KIND) == MODE_LIBC_CHECKED;
    bool reading = !(operand->flags & ACCESS_WRITE);
    struct range same;
    if (in_libc && (operand->absolute || memory->segment || instruction->form != FORM_PLAIN ||
                    (reading && instruction->is_vector)))
        return true;
    if (operand->absolute)
        return reading && modules_read_only(operand->absolute, &same);
    if (memory->segment) /* the thread's control block, with its canary */
        return memory->base == NO_REG && memory->index == NO_REG && memory->displacement >= 0;
    if (memory->base == RSP && instruction->form == FORM_LOCKED && !instruction->results &&
        memory->displacement <= 0 && !(instruction->live_out & STATUS_FLAGS))
        return true; /* a fence */
    int32_t exposed = memory->base == RSP   ? region->exposed_from_rsp
                      : memory->base == RBP ? region->exposed_from_rbp
                                            : INT32_MIN;
    return memory->index == NO_REG ? memory->displacement + operand->size <= exposed
                                   : exposed == INT32_MAX;
}

static uint32_t address_registers(const struct operand *operand) {
    return operand->absolute ? 0 : bit_of(operand->memory.base) | bit_of(operand->memory.index);
}

static void emit_address(enum reg reg, const struct operand *operand) {
    struct memory memory = operand->memory;
    memory.segment = SEGMENT_NONE;
    if (operand->absolute)
        emit_load_constant(reg, operand->absolute);
    else
        emit_memory(OP_LEA | WIDE, reg, memory);
}

/* Computes the address into a borrowed register that is not among `avoided`. */
static struct operand pin(struct generator *generator, struct operand operand, uint32_t avoided) {
    avoided |= generator->instruction->uses;
    enum reg reg = registers_borrow(generator, ~avoided);
    emit_address(reg, &operand);
    if (operand.memory.segment) {
        enum reg base = registers_borrow(generator, ~avoided);
        emit_memory(OP_LOAD | WIDE, base, AT_CPU(fs_base));
        emit_memory(OP_LEA | WIDE, reg, (struct memory){.base = reg, .index = base});
        generator->borrowed &= (uint16_t)~bit_of(base);
    }
    operand.memory = at_register(reg, 0);
    operand.absolute = 0;
    return operand;
}

/* The comparisons; returns how many jumps to the miss it left in `misses`. */
static unsigned emit_filter(struct generator *generator, const struct operand *operand,
                            struct site *site, enum reg cell, enum reg mask, uint8_t **misses) {
    uint32_t usable = ~address_registers(operand);
    enum check_kind kind = !(operand->flags & ACCESS_WRITE) ? CHECK_READ
                           : operand->flags & ACCESS_WORD   ? CHECK_WORD_WRITE
                                                            : CHECK_WRITE;
    const uint64_t *masks = masks_for(kind, operand->size);
    unsigned words = MAX(operand->size / WORD_BYTES, 1);
    bool constant = mask == cell;
    enum reg copy = words > 1 ? registers_borrow(generator, usable) : mask;
    if (constant) {
        emit_load_constant(cell, (uint64_t)cell_of(operand->absolute));
        emit_memory(OP_LOAD | WIDE, cell, at_register(cell, 0));
        emit_memory(OP_AND | WIDE, cell, at_address(&masks[operand->absolute % LOW_BYTE_VALUES]));
    } else {
        emit_address(cell, operand);
        emit_registers(OP_LOAD_BYTE, mask, cell);
        emit_memory(OP_AND | WIDE, cell, at_address(address_mask));
        emit_memory(OP_LOAD | WIDE, mask, at_index((uint64_t)masks, mask, 3));
    }
    for (unsigned word = 0; word < words; word++) {
        enum reg tested = word + 1 < words ? copy : mask;
        if (tested != mask)
            emit_registers(OP_LOAD | WIDE, tested, mask);
        if (!constant)
            emit_memory(OP_AND | WIDE, tested,
                        (struct memory){cell, cell,
                                        .displacement =
                                            (int32_t)(SHADOW_BASE + word * sizeof(struct cell))});
        emit_memory(OP_CMP | WIDE, tested, AT_CPU(filter));
        misses[word] = emit_jump(site->separate_runs ? IF_NO_OVERFLOW : IF_NOT_EQUAL, NULL);
    }
    if (site->separate_runs)
        site->branch = misses[0] - 1;
    return words;
}

/* By a doubled low byte of an address: what stays set in a cell that an access extends. */
static const struct cell *extension_masks(bool writes, unsigned size) {
    static struct cell *tables[2][SIZE_CLASSES];
    struct cell **table = &tables[writes][__builtin_ctz(size)];
    if (*table)
        return *table;
    *table = (struct cell *)round_up((uint64_t)code_data((WORD_BYTES + 2) * sizeof **table),
                                     sizeof **table);
    for (unsigned offset = 0; offset < WORD_BYTES; offset++) {
        uint64_t bytes = (uint8_t)(((1U << size) - 1) << offset);
        (*table)[offset] =
            (struct cell){~(bytes | (writes ? bytes << CELL_UNWRITTEN_SHIFT : 0)), UINT64_MAX};
    }
    /* After them, the bits that must equal the filter. */
    (*table)[WORD_BYTES] = (struct cell){UINT64_MAX << FILTER_SHIFT | (writes ? CELL_BULK : 0),
                                         CELL_SHARED | (writes ? CELL_FOREIGN : CELL_UNSEEN)};
    return *table;
}

/* What may_extend() and extended() do, with the cell in a vector register so that it is read and
 * written whole. Falls through if it may not. */
static void emit_extension(const struct operand *operand, const struct site *site, enum reg cell,
                           enum reg offset, const uint8_t *resume) {
    enum { VECTOR = 15 };
    bool writes = operand->flags & ACCESS_WRITE;
    const struct cell *masks = extension_masks(writes, operand->size);
    struct memory place = {cell, cell, .displacement = (int32_t)SHADOW_BASE};
    uint8_t *refusals[4];
    unsigned count = 0;
    emit_memory(OP_COMPARE_BYTE, DIGIT_CMP, at_address(&site->extends));
    emit_byte(0);
    refusals[count++] = emit_jump(IF_EQUAL, NULL);
    if (writes) { /* the first write must leave its stack */
        emit_memory(OP_LOAD, offset, place);
        emit_registers(OP_UNARY, DIGIT_NOT, offset);
        emit_registers(OP_UNARY, DIGIT_TEST, offset);
        emit_u32(CELL_UNWRITTEN);
        refusals[count++] = emit_jump(IF_EQUAL, NULL);
    }
    emit_address(offset, operand);
    emit_registers(OP_ARITHMETIC_8, DIGIT_AND, offset);
    emit_byte(WORD_BYTES - 1);
    if (operand->size > 1) {
        emit_registers(OP_ARITHMETIC_8, DIGIT_CMP, offset);
        emit_byte((uint8_t)(WORD_BYTES - operand->size));
        refusals[count++] = emit_jump(IF_ABOVE, NULL);
    }
    emit_registers(OP_ADD, offset, offset);
    emit_memory(OP_VECTOR_STORE, VECTOR, AT_CPU(vector_spill));
    emit_memory(OP_VECTOR_LOAD, VECTOR, place);
    emit_memory(OP_VECTOR_XOR, VECTOR, AT_CPU(filter));
    emit_memory(OP_VECTOR_TEST, VECTOR, at_address(&masks[WORD_BYTES]));
    uint8_t *foreign = emit_hop(0x70 + IF_NOT_EQUAL);
    emit_memory(OP_VECTOR_XOR, VECTOR, AT_CPU(filter));
    emit_memory(OP_VECTOR_AND, VECTOR, at_index((uint64_t)masks, offset, 3));
    emit_memory(OP_VECTOR_STORE, VECTOR, place);
    code_land(foreign);
    emit_memory(OP_VECTOR_LOAD, VECTOR, AT_CPU(vector_spill));
    emit_jump(IF_EQUAL, resume);
    while (count)
        code_link(refusals[--count], code_here());
}

static void (*thunk_for(const struct operand *operand))(void) {
    bool writes = operand->flags & ACCESS_WRITE;
    if (operand->flags & ACCESS_WORD && operand->size == WORD_BYTES)
        return writes ? thunk_store_word : thunk_load_word;
    if (operand->flags & ACCESS_WORD && operand->size == WORD_BYTES / 2)
        return writes ? thunk_store_half : thunk_load_half;
    if (operand->size % WORD_BYTES == 0 && !(operand->flags & (ACCESS_WORD | ACCESS_UPDATE)))
        return writes ? thunk_store_vector : thunk_load_vector;
    return writes ? thunk_store : thunk_load;
}

/* The operand's registers must hold its address. `live` is what the check must leave intact. */
static void emit_check(struct generator *generator, struct operand operand, uint32_t live) {
    uint16_t borrowed = generator->borrowed;
    bool saves_flags = live & STATUS_FLAGS;
    if (operand.memory.segment || (saves_flags && address_registers(&operand) & bit_of(RAX)))
        operand = pin(generator, operand, bit_of(RAX));
    if (saves_flags) {
        registers_borrow(generator, bit_of(RAX));
        emit_flags_to_rax();
    }
    struct site *site = site_new(generator->instruction->pc, operand.size, operand.flags);
    sweep_note_site(generator, site);
    enum reg cell = registers_borrow(generator, ~address_registers(&operand));
    uint8_t *misses[WIDEST_INLINE / WORD_BYTES] = {0};
    unsigned miss_count = 1;
    bool is_inline = operand.size <= WIDEST_INLINE && !(operand.size & (operand.size - 1));
    bool constant = operand.absolute && operand.size <= WORD_BYTES;
    enum reg mask = constant ? cell : registers_borrow(generator, ~address_registers(&operand));
    site->walks |= generator->instruction->operands[0].memory.scale_log == 2;
    if (is_inline)
        miss_count = emit_filter(generator, &operand, site, cell, mask, misses);
    else
        misses[0] = emit_jump(ALWAYS, NULL);
    const uint8_t *resume = code_here();

    enum area area = code_use(AREA_COLD);
    for (unsigned i = 0; i < miss_count; i++)
        code_link(misses[i], code_here());
    if (is_inline && !operand.absolute && !(operand.flags & ACCESS_WRITE)) {
        emit_memory(OP_ARITHMETIC_32 | WIDE, DIGIT_CMP,
                    (struct memory){cell, cell,
                                    .displacement = SHADOW_BASE + offsetof(struct cell, history)});
        emit_u32(SHAPE_READ_ONLY);
        emit_jump(IF_EQUAL, resume);
    }
    if (!constant && site->walks && operand.flags & ACCESS_WORD && operand.size < WORD_BYTES)
        emit_extension(&operand, site, cell, mask, resume);
    emit_address(cell, &operand);
    emit_thunk(thunk_for(&operand), cell, site);
    emit_jump(ALWAYS, resume);
    code_use(area);

    if (saves_flags)
        emit_flags_from_rax();
    generator->borrowed = borrowed;
}

static void emit_load(enum reg reg, const struct operand *operand) {
    static const unsigned opcodes[] = {
        [1] = OP_LOAD_BYTE, [2] = OP_LOAD_HALF, [4] = OP_LOAD, [8] = OP_LOAD | WIDE};
    emit_memory(opcodes[operand->size], reg,
                operand->absolute ? at_register(reg, 0) : operand->memory);
}

/* `cmp [memory], x` becomes load, check, compare, so that no flags need saving. */
static bool emit_unfolded(struct generator *generator) {
    const struct instruction *instruction = generator->instruction;
    const struct operand *operand = &instruction->operands[0];
    enum reg value = registers_borrow(generator, ~(uint32_t)instruction->uses);
    enum area area = code_use(AREA_COLD);
    const uint8_t *unfolded = code_here();
    bool encoded = instruction_emit_unfolded(instruction, value);
    size_t length = (size_t)(code_here() - unfolded);
    code_use(area);
    if (!encoded) {
        generator->borrowed &= (uint16_t)~bit_of(value);
        return false;
    }
    if (operand->absolute)
        emit_load_constant(value, operand->absolute);
    mark_fault(generator, instruction->pc);
    emit_load(value, operand);
    emit_check(generator, *operand, 0);
    registers_restore(generator, instruction->uses);
    emit_bytes(unfolded, length);
    return true;
}

/* The opcode of a conditional move, or 0. */
static unsigned conditional_move(const struct instruction *instruction) {
    if (instruction->modrm_offset < 2)
        return 0;
    const uint8_t *opcode = (const uint8_t *)instruction->pc + instruction->modrm_offset - 2;
    return !instruction->is_vector && opcode[0] == 0x0f && opcode[1] >> 4 == 4 ? 0x0f00 | opcode[1]
                                                                               : 0;
}

/* A compiler may turn `if (safe) x = shared` into a conditional move, which always loads. Where the
 * value is dropped, the check goes to the instruction's own bytes instead. */
static void emit_conditional_load(struct generator *generator, unsigned opcode) {
    const struct instruction *instruction = generator->instruction;
    struct operand operand = pin(generator, instruction->operands[0], bit_of(RAX));
    uint64_t *harmless = code_data(sizeof *harmless);
    *harmless = round_down(instruction->pc, WORD_BYTES);
    emit_original(generator);
    emit_memory((opcode ^ 1) | WIDE, operand.memory.base, at_address(harmless));
    emit_check(generator, operand, instruction->live_out);
}

static void emit_checked_load(struct generator *generator) {
    const struct instruction *instruction = generator->instruction;
    if (instruction->folds_load && instruction->live_out & STATUS_FLAGS &&
        !(instruction->live_in & STATUS_FLAGS) && emit_unfolded(generator))
        return;
    struct operand operand = instruction->operands[0];
    if (address_registers(&operand) & instruction->changes)
        operand = pin(generator, operand, instruction->live_out & STATUS_FLAGS ? bit_of(RAX) : 0);
    emit_original(generator);
    emit_check(generator, operand, instruction->live_out);
}

static void emit_locked(struct generator *generator) {
    const struct instruction *instruction = generator->instruction;
    const struct operand *operand = &instruction->operands[0];
    struct site *site = site_new(instruction->pc, operand->size, ACCESS_ATOMIC);
    /* A statistics counter, whose old value nobody looks at, orders nothing before it. */
    site->acquires =
        instruction->form == FORM_COMPARE_SWAP ||
        instruction->live_out & (instruction->results | (instruction->kills & STATUS_FLAGS));
    enum reg scratch = pin(generator, *operand, 0).memory.base;
    emit_thunk(thunk_atomic_begin, scratch, site);
    emit_original(generator);
    emit_load_constant(scratch, instruction->form != FORM_COMPARE_SWAP);
    if (instruction->form == FORM_COMPARE_SWAP)
        emit_registers(OP_SET_IF_ZERO, 0, scratch);
    emit_thunk(thunk_atomic_end, scratch, site);
}

static void emit_wide_check(struct generator *generator, const struct operand *operand) {
    const struct instruction *instruction = generator->instruction;
    struct wide_site *wide = code_data(sizeof *wide);
    site_init(&wide->site, instruction->pc, operand->size, operand->flags & ACCESS_WRITE);
    if (instruction->form == FORM_LANES) {
        wide->lanes = instruction_emit_lanes(instruction);
        emit_thunk(thunk_lanes, pin(generator, *operand, 0).memory.base, wide);
        return;
    }
    wide->pointer = operand->memory.base;
    wide->stops_early =
        !((instruction->operands[0].flags | instruction->operands[1].flags) & ACCESS_WRITE);
    emit_thunk(thunk_repeated, NO_REG, wide);
}

void emit_points(struct generator *generator) {
    const struct instruction *instruction = generator->instruction;
    bool fences = instruction->is_mfence;
    for (unsigned i = 0; generator->region->checked && i < instruction->operand_count; i++)
        if (!is_private(generator->region, instruction, &instruction->operands[i]))
            emit_point(generator, &instruction->operands[i]);
        else
            fences |= instruction->form == FORM_LOCKED || instruction->form == FORM_COMPARE_SWAP;
    if (fences) /* an operand of no size stands for one */
        emit_point(generator, &(struct operand){.absolute = 1});
}

void emit_check_before(struct generator *generator) {
    const struct instruction *instruction = generator->instruction;
    for (unsigned i = 0; generator->region->checked && i < instruction->operand_count; i++) {
        const struct operand *operand = &instruction->operands[i];
        if (is_private(generator->region, instruction, operand))
            continue;
        if (instruction->form == FORM_PLAIN)
            emit_check(generator, *operand, instruction->live_in);
        else
            emit_wide_check(generator, operand);
        registers_restore(generator, instruction->reads);
    }
}

/* What the program fetches early, it will soon access, and we will then need the cells. */
static void emit_cell_prefetch(struct generator *generator, const struct operand *operand) {
    enum { LINE_BYTES = 64 };
    enum reg cell = registers_borrow(generator, ~(uint32_t)generator->instruction->uses);
    emit_address(cell, operand);
    emit_memory(OP_AND | WIDE, cell, at_address(address_mask));
    for (int32_t line = 0; line <= LINE_BYTES; line += LINE_BYTES)
        emit_memory(OP_PREFETCH, DIGIT_ALL_CACHES,
                    (struct memory){cell, cell, .displacement = (int32_t)SHADOW_BASE + line});
}

void emit_checked_instruction(struct generator *generator) {
    const struct instruction *instruction = generator->instruction;
    const struct operand *operand = &instruction->operands[0];
    if (generator->region->checked && instruction->prefetches &&
        !(instruction->live_in & STATUS_FLAGS))
        emit_cell_prefetch(generator, operand);
    if (!generator->region->checked || !instruction->operand_count ||
        (instruction->operand_count == 1 && is_private(generator->region, instruction, operand))) {
        emit_original(generator);
    } else if (instruction->form == FORM_LOCKED || instruction->form == FORM_COMPARE_SWAP) {
        emit_locked(generator);
    } else if (operand->flags == ACCESS_WORD && conditional_move(instruction)) {
        emit_conditional_load(generator, conditional_move(instruction));
    } else if (operand->flags == ACCESS_WORD) {
        emit_checked_load(generator);
    } else {
        emit_check_before(generator);
        emit_original(generator);
    }
}
