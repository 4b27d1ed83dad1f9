/* filter.c: emits the inline test of a cell's filter, and the stub that it goes to on a miss. */
#include "shadow/readers.h"
#include "translate/generator.h"

enum { WIDEST_INLINE = 64, SIZE_CLASSES = 4, LOW_BYTE_VALUES = 256 };
/* Lines a reader's step up with the filter's. */
enum { SLOT_SHIFT = FILTER_SHIFT - SLOT_STEP_SHIFT };
enum check_kind { CHECK_READ, CHECK_WRITE, CHECK_WORD_WRITE, CHECK_SLOT, CHECK_KINDS };

/* By the low byte of an address: the bits of a cell's state that must equal the thread's filter. */
static uint64_t (*filter_masks)[SIZE_CLASSES][LOW_BYTE_VALUES];
static uint64_t *address_mask;

void checks_start(void) {
    address_mask = code_data(sizeof *address_mask);
    *address_mask = SHADOW_ADDRESS_MASK;
    filter_masks = code_data(CHECK_KINDS * sizeof *filter_masks);
}

static uint64_t mask_for(enum check_kind kind, uint64_t bytes, bool aligned) {
    const uint64_t moment = UINT64_MAX << FILTER_SHIFT;
    if (kind == CHECK_READ)
        return moment | bytes;
    if (kind == CHECK_SLOT) /* no slot in use has all of `seen` clear */
        return bytes > ALL_BYTES ? UINT64_MAX
                                 : LANE_STEP_MASK << FILTER_SHIFT | bytes << SLOT_SHIFT;
    if (bytes > ALL_BYTES)
        return 0;
    return moment | bytes << CELL_UNWRITTEN_SHIFT |
           (kind == CHECK_WORD_WRITE && aligned ? CELL_BULK : 0);
}

static const uint64_t *masks_for(enum check_kind kind, unsigned size) {
    uint64_t *masks = filter_masks[kind][__builtin_ctz(MIN(size, WORD_BYTES))];
    for (unsigned low = masks[0] ? LOW_BYTE_VALUES : 0; low < LOW_BYTE_VALUES; low++)
        masks[low] = mask_for(kind, ((1U << MIN(size, WORD_BYTES)) - 1) << low % WORD_BYTES,
                              low % size == 0);
    return masks;
}

uint32_t address_registers(const struct operand *operand) {
    return operand->absolute ? 0 : bit_of(operand->memory.base) | bit_of(operand->memory.index);
}

static void emit_address(enum reg reg, const struct operand *operand) {
    struct memory memory = operand->memory;
    memory.segment = SEGMENT_NONE;
    if (operand->absolute)
        emit_load_constant(reg, operand->absolute);
    else if (memory.index == NO_REG && !memory.displacement && !memory.narrow &&
             memory.base != NO_REG)
        emit_registers(OP_LOAD | WIDE, reg, memory.base);
    else
        emit_memory(OP_LEA | WIDE, reg, memory);
}

struct operand pin(struct generator *generator, struct operand operand, uint32_t avoided) {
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

/* One cell, whose address is known now. */
static bool is_constant(const struct operand *operand) {
    return operand->absolute && operand->size <= WORD_BYTES;
}

static struct memory history_at(enum reg cell) {
    return (struct memory){cell, cell,
                           .displacement = SHADOW_BASE + offsetof(struct cell, history)};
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
    bool constant = is_constant(operand);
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
        enum reg tested = constant ? cell : word + 1 < words ? copy : mask;
        if (word + 1 < words)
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

/* What may_extend() and cell_extended() do, with the cell in a vector register so that it is read
 * and written whole. Falls through if it may not. */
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

static void emit_shift(enum digit digit, enum reg reg, uint8_t count) {
    emit_registers(OP_SHIFT | WIDE, digit, reg);
    emit_byte(count);
}

/* Goes on with the program if the cell is shared and slot_covers() holds. Returns the jump that is
 * taken if it is not shared, or split, with `cell` intact. */
static uint8_t *emit_slot_test(const struct operand *operand, enum reg cell, enum reg entry,
                               const uint8_t *resume) {
    enum { ENTRY_SHIFT = 4, PAGE_SHIFT = 12 };
    struct memory pages = at_thread(offsetof(struct thread, caches.reader_pages));
    pages.base = entry;
    /* An atomic write to a split word clears no slot, and the next load of it must acquire. */
    emit_memory(OP_LOAD, entry, history_at(cell));
    emit_registers(OP_ARITHMETIC_32, DIGIT_AND, entry);
    emit_u32(CELL_SHARED | SHAPE_MASK);
    emit_registers(OP_ARITHMETIC_32, DIGIT_SUB, entry);
    emit_u32(CELL_SHARED);
    emit_registers(OP_ARITHMETIC_32, DIGIT_CMP, entry);
    emit_u32(SHAPE_SPLIT - 1);
    uint8_t *unshared = emit_jump(IF_ABOVE, NULL);
    emit_registers(OP_LOAD, entry, cell);
    emit_shift(DIGIT_SHR, entry, PAGE_SHIFT - ENTRY_SHIFT);
    emit_registers(OP_ARITHMETIC_32, DIGIT_AND, entry);
    emit_u32(((1 << READER_PAGE_BITS) - 1) << ENTRY_SHIFT);
    emit_memory(OP_XOR | WIDE, cell, pages);
    emit_registers(OP_ARITHMETIC_32 | WIDE, DIGIT_CMP, cell);
    emit_u32(PAGE_BYTES - 1);
    uint8_t *other_page = emit_hop(0x70 + IF_ABOVE);
    pages.displacement += offsetof(struct reader_page_entry, slots);
    emit_memory(OP_ADD | WIDE, cell, pages);
    emit_memory(OP_LOAD | WIDE, cell, at_register(cell, 0));
    emit_registers(OP_ARITHMETIC_32 | WIDE, DIGIT_XOR, cell);
    emit_u32(ALL_BYTES);
    emit_shift(DIGIT_SHL, cell, SLOT_SHIFT);
    emit_memory(OP_XOR | WIDE, cell, AT_CPU(filter));
    emit_address(entry, operand);
    emit_registers(OP_LOAD_BYTE, entry, entry);
    emit_memory(OP_TEST | WIDE, cell,
                at_index((uint64_t)masks_for(CHECK_SLOT, operand->size), entry, 3));
    emit_jump(IF_EQUAL, resume);
    code_land(other_page);
    
    return unshared;
}

static const void *handler_for(const struct operand *operand) {
    if (operand->flags & ACCESS_WORD)
        return quick_scalar;
    return operand->size % WORD_BYTES ? quick_any : quick_vector;
}

static void save_flags(struct generator *generator) {
    registers_borrow(generator, bit_of(RAX));
    emit_flags_to_rax();
}

void emit_check(struct generator *generator, struct operand operand, uint32_t live) {
    uint16_t borrowed = generator->borrowed;
    bool saves_flags = live & STATUS_FLAGS;
    if (operand.memory.segment || (saves_flags && address_registers(&operand) & bit_of(RAX)))
        operand = pin(generator, operand, bit_of(RAX));
    if (saves_flags)
        save_flags(generator);
    struct site *site = site_new(generator->instruction->pc, operand.size, operand.flags);
    sweep_note_site(generator, site);
    enum reg cell = registers_borrow(generator, ~address_registers(&operand));
    uint8_t *misses[WIDEST_INLINE / WORD_BYTES] = {0};
    unsigned miss_count = 1;
    bool is_inline = operand.size <= WIDEST_INLINE && !(operand.size & (operand.size - 1));
    bool constant = is_constant(&operand);
    enum reg mask = constant && operand.flags & ACCESS_WRITE
                        ? cell
                        : registers_borrow(generator, ~address_registers(&operand));
    site->walks |= generator->instruction->operands[0].memory.scale_log == 2;
    if (is_inline)
        miss_count = emit_filter(generator, &operand, site, cell, mask, misses);
    else
        misses[0] = emit_jump(ALWAYS, NULL);
    const uint8_t *resume = code_here();

    enum area area = code_use(AREA_COLD);
    for (unsigned i = 0; i < miss_count; i++)
        code_link(misses[i], code_here());
    bool reads = is_inline && !(operand.flags & ACCESS_WRITE);
    if (reads && !operand.absolute) {
        emit_memory(OP_ARITHMETIC_32 | WIDE, DIGIT_CMP, history_at(cell));
        emit_u32(SHAPE_READ_ONLY);
        emit_jump(IF_EQUAL, resume);
    }
    uint8_t *shared = NULL;
    if (reads && operand.size <= WORD_BYTES) {
        if (constant)
            emit_load_constant(cell, operand.absolute & SHADOW_ADDRESS_MASK);
        uint8_t *unshared = emit_slot_test(&operand, cell, mask, resume);
        shared = emit_jump(ALWAYS, NULL);
        code_link(unshared, code_here());
    }
    if (!constant && site->walks && operand.flags & ACCESS_WORD && operand.size < WORD_BYTES)
        emit_extension(&operand, site, cell, mask, resume);
    if (shared)
        code_link(shared, code_here());
    emit_address(cell, &operand);
    emit_thunk(handler_for(&operand), cell, site);
    emit_jump(ALWAYS, resume);
    code_use(area);

    if (saves_flags)
        emit_flags_from_rax();
    generator->borrowed = borrowed;
}

/* What the program fetches early, it will soon access, and we will then need the cells. */
void emit_cell_prefetch(struct generator *generator, const struct operand *operand) {
    enum { LINE_BYTES = 64 };
    bool saves_flags = generator->instruction->live_in & STATUS_FLAGS;
    enum reg cell = pin(generator, *operand, bit_of(RAX)).memory.base;
    if (saves_flags)
        save_flags(generator);
    emit_memory(OP_AND | WIDE, cell, at_address(address_mask));
    for (int32_t line = 0; line <= LINE_BYTES; line += LINE_BYTES)
        emit_memory(OP_PREFETCH, DIGIT_ALL_CACHES,
                    (struct memory){cell, cell, .displacement = (int32_t)SHADOW_BASE + line});
    if (saves_flags)
        emit_flags_from_rax();
    generator->borrowed = 0;
}
