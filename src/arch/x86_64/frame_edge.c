/* Tells from the next few instructions whether JIT code is in its prologue or past its epilogue. */
#include <Zydis/Zydis.h>

#include "arch/x86_64/code.h"

enum { WORD = 8, LARGEST_FRAME = 1 << 20 };

struct decoded {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool decode_next(struct cursor *code, struct decoded *next)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code->next, cursor_left(code),
                                               &next->instruction, next->operands)) &&
           cursor_bytes(code, next->instruction.length);
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
           ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) == name;
}

static bool writes(const struct decoded *next, ZydisRegister name)
{
    for (unsigned i = 0; i < next->instruction.operand_count; i++)
        if (is_register(&next->operands[i], name) &&
            next->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            return true;
    return false;
}

/* The constant that it adds to the register, or 0. */
static int64_t added_to(const struct decoded *next, ZydisRegister name)
{
    ZydisMnemonic mnemonic = next->instruction.mnemonic;
    if ((mnemonic != ZYDIS_MNEMONIC_ADD && mnemonic != ZYDIS_MNEMONIC_SUB) ||
        !is_register(next->operands, name) ||
        next->operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return 0;
    return next->operands[1].imm.value.s * (mnemonic == ZYDIS_MNEMONIC_SUB ? -1 : 1);
}

/* If `next` points the frame pointer at a link, adds how far that lies above SP. */
static bool makes_link(struct decoded *next, struct cursor rest, int64_t *height)
{
    const ZydisDecodedOperand *source = &next->operands[1];
    if (next->instruction.mnemonic == ZYDIS_MNEMONIC_LEA) {
        *height += source->mem.disp.value;
        return source->mem.base == ZYDIS_REGISTER_RSP && source->mem.index == ZYDIS_REGISTER_NONE;
    }
    if (next->instruction.mnemonic != ZYDIS_MNEMONIC_MOV ||
        !is_register(source, ZYDIS_REGISTER_RSP) || !decode_next(&rest, next))
        return false;
    *height += added_to(next, ZYDIS_REGISTER_RBP); /* the JVM takes two steps */
    return true;
}

static bool returns_from(int64_t height, struct frame_edge *edge)
{
    edge->return_height = (uint32_t)height;
    return height >= 0 && height < LARGEST_FRAME;
}

bool x86_find_frame_edge(struct cursor code, bool fp_is_sp, struct frame_edge *edge)
{
    *edge = (struct frame_edge){0};
    int64_t height = 0; /* of SP, above where it was */
    struct decoded next;
    for (bool is_first = true; decode_next(&code, &next); is_first = false) {
        ZydisMnemonic mnemonic = next.instruction.mnemonic;
        if (mnemonic == ZYDIS_MNEMONIC_RET)
            return returns_from(height, edge);
        if (is_first && fp_is_sp && added_to(&next, ZYDIS_REGISTER_RBP)) {
            edge->has_saved_fp = true;
            return returns_from(added_to(&next, ZYDIS_REGISTER_RBP) + WORD, edge);
        }
        if (writes(&next, ZYDIS_REGISTER_RBP))
            return makes_link(&next, code, &height) && returns_from(height + WORD, edge);
        if (mnemonic == ZYDIS_MNEMONIC_PUSH)
            height -= WORD;
        else if (added_to(&next, ZYDIS_REGISTER_RSP))
            height += added_to(&next, ZYDIS_REGISTER_RSP);
        else if (writes(&next, ZYDIS_REGISTER_RSP) || mnemonic == ZYDIS_MNEMONIC_JMP ||
                 mnemonic == ZYDIS_MNEMONIC_INT3 || mnemonic == ZYDIS_MNEMONIC_UD2 ||
                 mnemonic == ZYDIS_MNEMONIC_HLT)
            return false;
    }
    return false;
}
