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

#endif
