/* decoded.h: an instruction as Zydis gives it. */
#ifndef TRANSLATE_DECODED_H
#define TRANSLATE_DECODED_H

#include <Zydis/Zydis.h>

#include "translate/instruction.h"

struct decoded {
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

void decode_again(const struct instruction *instruction, struct decoded *decoded);

static inline enum reg general_register(ZydisRegister reg) {
    if (reg >= ZYDIS_REGISTER_RAX && reg <= ZYDIS_REGISTER_R15)
        return reg - ZYDIS_REGISTER_RAX;
    if (reg < ZYDIS_REGISTER_AL || reg > ZYDIS_REGISTER_R15D)
        return NO_REG;
    return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg) - ZYDIS_REGISTER_RAX;
}

static inline enum reg register_operand(const struct decoded *decoded, int index) {
    const ZydisDecodedOperand *operand = &decoded->operands[index];
    return index < decoded->info.operand_count_visible &&
                   operand->type == ZYDIS_OPERAND_TYPE_REGISTER
               ? general_register(operand->reg.value)
               : NO_REG;
}

static inline struct memory memory_of(const ZydisDecodedInstruction *info,
                                      const ZydisDecodedOperand *operand) {
    return (struct memory){
        .base = general_register(operand->mem.base),
        .index = general_register(operand->mem.index),
        .scale_log = operand->mem.scale ? (uint8_t)__builtin_ctz(operand->mem.scale) : 0,
        .segment = operand->mem.segment == ZYDIS_REGISTER_FS ? SEGMENT_FS : SEGMENT_NONE,
        .narrow = info->address_width == 32,
        .displacement = (int32_t)operand->mem.disp.value};
}

/* sums.c */
void note_sum(struct instruction *instruction, const struct decoded *decoded);

#endif
