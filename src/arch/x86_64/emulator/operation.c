/* Decodes instructions for the emulator, and keeps them for as long as their bytes stay the same.
 */
#include "arch/x86_64/code.h"
#include "arch/x86_64/emulator/machine.h"
#include "base/containers/hash.h"

static struct operand register_operand(ZydisRegister name, uint8_t size)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    uint8_t number = ZydisRegisterGetId(whole);
    if (ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64) {
        bool is_high = name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH;
        return (struct operand){
            .kind = is_high ? HIGH_BYTE : GENERAL, .size = size, .number = number};
    }
    if (ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_ZMM)
        return (struct operand){.kind = VECTOR,
                                .size = ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, name) / 8,
                                .number = number};
    return (struct operand){.kind = OTHER_OPERAND};
}

static uint8_t address_register(ZydisRegister name)
{
    return ZydisRegisterGetClass(name) == ZYDIS_REGCLASS_GPR64 ? ZydisRegisterGetId(name)
                                                               : NO_REGISTER;
}

static struct operand operand_of(const ZydisDecodedOperand *operand, uint64_t next)
{
    const ZydisDecodedOperandMem *memory = &operand->mem;
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return register_operand(operand->reg.value, operand->size / 8);
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return (struct operand){.kind = IMMEDIATE,
                                .size = sizeof(uint64_t),
                                .value =
                                    operand->imm.value.u + (operand->imm.is_relative ? next : 0)};
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || memory->segment == ZYDIS_REGISTER_GS ||
        memory->type == ZYDIS_MEMOP_TYPE_VSIB || operand->size / 8 > UINT8_MAX)
        return (struct operand){.kind = OTHER_OPERAND};
    return (struct operand){.kind = MEMORY,
                            .size = operand->size / 8,
                            .number = address_register(memory->base),
                            .index = address_register(memory->index),
                            .scale = memory->scale,
                            .is_thread_local = memory->segment == ZYDIS_REGISTER_FS &&
                                               memory->type == ZYDIS_MEMOP_TYPE_MEM,
                            .value = memory->disp.value +
                                     (memory->base == ZYDIS_REGISTER_RIP ? next : 0)};
}

static bool changes_only_first(const ZydisDecodedInstruction *decoded,
                               const ZydisDecodedOperand *operands)
{
    for (unsigned i = 1; i < decoded->operand_count; i++)
        if (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            return false;
    return operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
}

/* An atomic instruction is left to the thread, so that the locks it takes are really held. */
static unsigned family_of(const struct operation *operation, const ZydisDecodedInstruction *decoded)
{
    bool has_vector = false;
    bool has_other = false;
    for (unsigned i = 0; i < operation->count; i++) {
        has_vector |= operation->operands[i].kind == VECTOR;
        has_other |= operation->operands[i].kind == OTHER_OPERAND;
    }
    if (decoded->address_width != 64 || decoded->attributes & ZYDIS_ATTRIB_HAS_LOCK ||
        operation->instruction.flow == FLOW_SYSTEM)
        return UNSUPPORTED;
    if (has_vector || decoded->mnemonic == ZYDIS_MNEMONIC_VZEROUPPER)
        return SIMD;
    /* No compiler uses these on 16 bits. */
    bool is_odd = decoded->operand_width == 16 && (decoded->mnemonic == ZYDIS_MNEMONIC_BSWAP ||
                                                   decoded->mnemonic == ZYDIS_MNEMONIC_LEAVE ||
                                                   decoded->meta.category == ZYDIS_CATEGORY_PUSH ||
                                                   decoded->meta.category == ZYDIS_CATEGORY_POP);
    if (has_other || is_odd)
        return UNSUPPORTED;
    if (operation->instruction.flow != FLOW_NEXT)
        return operation->instruction.condition == X86_NO_CONDITION ? UNSUPPORTED : BRANCH;
    if (decoded->meta.category == ZYDIS_CATEGORY_CMOV)
        return MOVE_IF;
    return decoded->meta.category == ZYDIS_CATEGORY_SETCC ? SET_IF : INTEGER;
}

static bool decode(struct operation *operation, const uint8_t *code, uint64_t address)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (ZYAN_FAILED(
            ZydisDecoderDecodeFull(&decoder, code, HOST_LONGEST_INSTRUCTION, &decoded, operands)))
        return false;
    *operation = (struct operation){.address = address,
                                    .mnemonic = decoded.mnemonic,
                                    .condition = decoded.opcode & 0xf,
                                    .count = MIN(decoded.operand_count_visible, MOST_OPERANDS),
                                    .is_vex = decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_VEX};
    memcpy(operation->code, code, decoded.length);
    x86_decode(code, decoded.length, address, &operation->instruction);
    for (unsigned i = 0; i < operation->count; i++)
        operation->operands[i] = operand_of(&operands[i], address + decoded.length);
    operation->family = family_of(operation, &decoded);
    if (operation->family != SIMD)
        return true;
    if (operation->is_vex || decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY)
        operation->rule = simd_rule_of(decoded.mnemonic);
    operation->may_be_skipped =
        operation->count && changes_only_first(&decoded, operands) &&
        (operation->operands[0].kind == VECTOR || operation->operands[0].kind == MEMORY);
    return true;
}

const struct operation *operation_at_pc(struct emulator *cpu)
{
    struct operation *operation = &cpu->decoded[hash_u64(cpu->pc) % COUNT_OF(cpu->decoded)];
    uint8_t code[HOST_LONGEST_INSTRUCTION];
    if (!shadow_read(&cpu->memory, code, sizeof code, cpu->pc))
        return NULL;
    bool is_kept = operation->address == cpu->pc &&
                   !memcmp(operation->code, code, operation->instruction.length);
    return is_kept || decode(operation, code, cpu->pc) ? operation : NULL;
}
