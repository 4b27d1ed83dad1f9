/* sums.c: recognises the arithmetic by which compilers step through arrays. */
#include "translate/decoded.h"

static bool read_sum(const struct decoded *decoded, enum reg target, struct sum *sum) {
    enum { LONGEST_SHIFT = 30 };
    const ZydisDecodedOperand *last =
        &decoded->operands[MAX(decoded->info.operand_count_visible, 1) - 1];
    enum reg source = register_operand(decoded, 1);
    bool immediate = last->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    int32_t value = immediate ? (int32_t)last->imm.value.s : 0;
    if (immediate && (value != last->imm.value.s || value == INT32_MIN))
        return false;
    switch (decoded->info.mnemonic) {
    case ZYDIS_MNEMONIC_INC:
    case ZYDIS_MNEMONIC_DEC:
        *sum = (struct sum){target, NO_REG,
                            .constant = decoded->info.mnemonic == ZYDIS_MNEMONIC_INC ? 1 : -1};
        return true;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_CMP:
        *sum = (struct sum){target, source, .factor = 1, .constant = value};
        return true;
    case ZYDIS_MNEMONIC_SUB:
        *sum = (struct sum){target, source, .factor = -1, .constant = -value};
        return true;
    case ZYDIS_MNEMONIC_TEST:
        *sum = (struct sum){target, NO_REG};
        return source == target;
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVSXD:
        *sum = (struct sum){source, NO_REG, .narrow = !immediate && last->size < 64,
                            .constant = value};
        return immediate || source != NO_REG;
    case ZYDIS_MNEMONIC_SHL:
        *sum = (struct sum){NO_REG, target, .factor = 1 << MIN((uint32_t)value, LONGEST_SHIFT)};
        return immediate && (uint32_t)value <= LONGEST_SHIFT;
    case ZYDIS_MNEMONIC_IMUL:
        *sum = (struct sum){NO_REG, source, .factor = value};
        return immediate;
    case ZYDIS_MNEMONIC_LEA: {
        struct memory memory = memory_of(&decoded->info, last);
        *sum = sum_of_address(&memory);
        return last->mem.base != ZYDIS_REGISTER_RIP && last->mem.base != ZYDIS_REGISTER_EIP;
    }
    default:
        return false;
    }
}

void note_sum(struct instruction *instruction, const struct decoded *decoded) {
    ZydisMnemonic mnemonic = decoded->info.mnemonic;
    if (instruction->via == NO_REG || instruction->operand_count ||
        decoded->info.operand_width < 32 || !read_sum(decoded, instruction->via, &instruction->sum))
        return;
    instruction->sum.narrow |= decoded->info.operand_width == 32;
    instruction->compares = mnemonic == ZYDIS_MNEMONIC_CMP || mnemonic == ZYDIS_MNEMONIC_TEST;
    instruction->sums = !instruction->compares;
}
