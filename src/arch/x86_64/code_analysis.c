/* What x86-64's instructions do to the values that arch/analysis.h follows. */
#include <Zydis/Zydis.h>

#include "arch/analysis.h"
#include "arch/x86_64/code.h"

enum { WORD = 8 };

/* The register that `name` is, or is a part of. */
static unsigned enclosing_register(ZydisRegister name)
{
    static const uint8_t low[] = {DWARF_RAX, DWARF_RCX, DWARF_RDX, DWARF_RBX,
                                  DWARF_RSP, DWARF_RBP, DWARF_RSI, DWARF_RDI};
    unsigned index =
        ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name) - ZYDIS_REGISTER_RAX;
    return index < COUNT_OF(low) ? low[index] : index <= DWARF_R15 ? index : NO_REGISTER;
}

static struct value value_of_register(const struct code_path *path, ZydisRegister name)
{
    bool is_whole = name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15;
    return is_whole ? path->registers[enclosing_register(name)] : (struct value){0};
}

static struct value place_of(const struct code_path *path, const ZydisDecodedOperand *operand)
{
    if (operand->mem.index != ZYDIS_REGISTER_NONE || operand->mem.segment == ZYDIS_REGISTER_FS ||
        operand->mem.segment == ZYDIS_REGISTER_GS)
        return (struct value){0};
    return value_plus(value_of_register(path, operand->mem.base), operand->mem.disp.value);
}

static struct value read_operand(struct code_path *path, const ZydisDecodedOperand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return value_of_register(path, operand->reg.value);
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->size == 64)
        return path_load(path, place_of(path, operand));
    return (struct value){0};
}

static void write_operand(struct code_path *path, const ZydisDecodedOperand *operand,
                          struct value value)
{
    if (operand->size != 64)
        value = (struct value){0};
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        path_set(path, enclosing_register(operand->reg.value), value);
    else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        path_store(path, place_of(path, operand), value);
}

static void push(struct code_path *path, struct value value)
{
    path->registers[DWARF_RSP] = value_plus(path->registers[DWARF_RSP], -WORD);
    path_store(path, path->registers[DWARF_RSP], value);
}

static struct value pop(struct code_path *path)
{
    struct value top = path_load(path, path->registers[DWARF_RSP]);
    path->registers[DWARF_RSP] = value_plus(path->registers[DWARF_RSP], WORD);
    return top;
}

static void execute(struct code_path *path, const ZydisDecodedInstruction *instruction,
                    const ZydisDecodedOperand *operands)
{
    ZydisMnemonic mnemonic = instruction->mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_PUSHFQ) {
        push(path, read_operand(path, &operands[0]));
    } else if (mnemonic == ZYDIS_MNEMONIC_POP) {
        write_operand(path, &operands[0], pop(path));
    } else if (mnemonic == ZYDIS_MNEMONIC_POPFQ) {
        pop(path);
    } else if (mnemonic == ZYDIS_MNEMONIC_LEAVE) {
        path_set(path, DWARF_RSP, path->registers[DWARF_RBP]);
        path->registers[DWARF_RBP] = pop(path);
    } else if (mnemonic == ZYDIS_MNEMONIC_MOV) {
        write_operand(path, &operands[0], read_operand(path, &operands[1]));
    } else if (mnemonic == ZYDIS_MNEMONIC_LEA) {
        write_operand(path, &operands[0], place_of(path, &operands[1]));
    } else if ((mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB) &&
               operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        int64_t addend = operands[1].imm.value.s * (mnemonic == ZYDIS_MNEMONIC_ADD ? 1 : -1);
        write_operand(path, &operands[0], value_plus(read_operand(path, &operands[0]), addend));
    } else {
        for (size_t i = 0; i < instruction->operand_count; i++)
            if (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
                write_operand(path, &operands[i], (struct value){0});
    }
}

static enum turn run(struct code_path *path, struct cursor code, uint64_t *target)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code.next, cursor_left(&code), &instruction,
                                           operands)))
        return TURN_DEAD_END;
    path->address += instruction.length;
    *target = path->address + instruction.raw.imm[0].value.s;
    bool is_direct = instruction.raw.imm[0].is_relative;
    switch (instruction.mnemonic) {
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
        return TURN_DEAD_END;
    case ZYDIS_MNEMONIC_CALL:
        path_pass_call(path);
        return TURN_CALL;
    case ZYDIS_MNEMONIC_RET:
        return instruction.operand_count_visible ? TURN_DEAD_END : TURN_RETURN;
    case ZYDIS_MNEMONIC_JMP:
        if (is_direct)
            return TURN_JUMP;
        return operands->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                       operands->mem.base == ZYDIS_REGISTER_RIP
                   ? TURN_RETURN
                   : TURN_DEAD_END;
    default:
        execute(path, &instruction, operands);
        return is_direct && instruction.meta.category == ZYDIS_CATEGORY_COND_BR ? TURN_FORK
                                                                                : TURN_NONE;
    }
}

/* The last place before `address` that the code around it calls, or takes the address of. */
static uint64_t find_start(const struct code_stretch *stretch, uint64_t address)
{
    enum { REACH = 512 << 10, CALL = 0xe8, LEA = 0x8d, BASE_BITS = 0xc7, FROM_PC = 0x05 };
    uint64_t first = MAX(stretch->start, address - MIN(address, REACH)), start = 0;
    struct cursor code = elf_file_bytes_at(stretch->file, first);
    size_t size = MIN(cursor_left(&code), MIN(stretch->end - first, 2 * REACH));
    for (const uint8_t *at = code.next + 2; size > 2 && at + 4 <= code.next + size; at++) {
        if (at[-1] != CALL && (at[-2] != LEA || (at[-1] & BASE_BITS) != FROM_PC))
            continue;
        struct cursor operand = cursor_over(at, 4, code.swap);
        uint64_t target = first + (at + 4 - code.next) + (int32_t)cursor_u32(&operand);
        if (address - target - 1 < FARTHEST_START)
            start = MAX(start, target);
    }
    return start;
}

bool x86_analyse(const struct code_stretch *stretch, uint64_t address, bool is_return_address,
                 struct frame_row *row)
{
    return analyse_to_return(run, stretch, address, is_return_address, row) ||
           (is_return_address && stretch->may_tail_call &&
            analyse_from_start(run, stretch, find_start(stretch, address), address, row));
}
