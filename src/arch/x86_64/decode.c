/* Decodes instructions. */
#include <Zydis/Zydis.h>

#include "arch/x86_64/code.h"

static enum flow flow_of(const ZydisDecodedInstruction *decoded)
{
    if (decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
        return FLOW_SYSTEM;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        return FLOW_JUMP;
    case ZYDIS_MNEMONIC_CALL:
        return FLOW_CALL;
    case ZYDIS_MNEMONIC_RET:
        return FLOW_RETURN;
    case ZYDIS_MNEMONIC_XBEGIN:
    case ZYDIS_MNEMONIC_XEND:
    case ZYDIS_MNEMONIC_XABORT:
    case ZYDIS_MNEMONIC_ENCLU:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return FLOW_SYSTEM;
    default:
        break;
    }
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
        return FLOW_JUMP_IF;
    case ZYDIS_CATEGORY_RET:
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_SYSRET:
    case ZYDIS_CATEGORY_INTERRUPT:
        return FLOW_SYSTEM;
    default:
        return FLOW_NEXT;
    }
}

/* Jcc keeps its condition in the low half of opcodes 7x and 0f 8x. */
static uint8_t condition_of(const ZydisDecodedInstruction *decoded)
{
    unsigned row = decoded->opcode >> 4;
    return row == 0x7 || row == 0x8 ? decoded->opcode & 0xf : X86_NO_CONDITION;
}

static bool decode(bool is_64_bit, const void *code, size_t size, uint64_t address,
                   struct instruction *instruction)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder,
                     is_64_bit ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LONG_COMPAT_32,
                     is_64_bit ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    ZydisDecodedInstruction decoded;
    *instruction = (struct instruction){.length = 1};
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, code, size, &decoded)))
        return false;
    uint64_t next = address + decoded.length;
    enum flow flow = flow_of(&decoded);
    instruction->length = decoded.length;
    instruction->flow = flow;
    if (decoded.raw.imm[0].is_relative)
        instruction->target = next + decoded.raw.imm[0].value.s;
    else
        instruction->indirect = flow == FLOW_JUMP || flow == FLOW_CALL;
    if (flow == FLOW_JUMP_IF)
        instruction->condition = condition_of(&decoded);
    if (is_64_bit && decoded.attributes & ZYDIS_ATTRIB_HAS_MODRM && decoded.raw.modrm.mod == 0 &&
        decoded.raw.modrm.rm == 5 && decoded.raw.disp.size)
        instruction->operand = next + decoded.raw.disp.value;
    instruction->moves_flags =
        decoded.mnemonic == ZYDIS_MNEMONIC_PUSHF || decoded.mnemonic == ZYDIS_MNEMONIC_PUSHFQ ||
        decoded.mnemonic == ZYDIS_MNEMONIC_POPF || decoded.mnemonic == ZYDIS_MNEMONIC_POPFQ;
    instruction->repeats = decoded.attributes &
                           (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
    return true;
}

bool x86_decode(const void *code, size_t size, uint64_t address, struct instruction *instruction)
{
    return decode(true, code, size, address, instruction);
}

bool i386_decode(const void *code, size_t size, uint64_t address, struct instruction *instruction)
{
    return decode(false, code, size, address, instruction);
}

bool x86_condition_holds(uint8_t condition, uint64_t flags)
{
    bool carry = flags & 0x1, parity = flags & 0x4, zero = flags & 0x40, sign = flags & 0x80;
    bool overflow = flags & 0x800, less = sign != overflow;
    const bool tests[] = {overflow, carry, zero, carry || zero, sign, parity, less, less || zero};
    /* Odd conditions are the negations of the even ones. */
    return tests[condition >> 1 & 7] != (condition & 1);
}
