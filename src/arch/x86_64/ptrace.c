#include "arch/ptrace.h"

#include <Zydis/Zydis.h>
#include <sys/ptrace.h>
#include <sys/reg.h>

#include "arch/x86_64/code.h"

enum { CODE_32_BIT = 0x23, CODE_64_BIT = 0x33, TRAP_FLAG = 1 << 8, RESUME_FLAG = 1 << 16 };
enum { RESTART_UNLESS_HANDLED = 514 };                           /* the kernel's ERESTARTNOHAND */
enum { DEBUG_ADDRESS = 106, DEBUG_CONTROL = DEBUG_ADDRESS + 7 }; /* words of its struct user */

struct registers registers_from_pt_regs(const uint64_t *saved)
{
    return (struct registers){.values = {saved[RAX], saved[RDX], saved[RCX], saved[RBX], saved[RSI],
                                         saved[RDI], saved[RBP], saved[RSP], saved[R8], saved[R9],
                                         saved[R10], saved[R11], saved[R12], saved[R13], saved[R14],
                                         saved[R15], saved[RIP]},
                              .known = ALL_REGISTERS};
}

bool thread_read_registers(pid_t tid, struct thread_registers *registers)
{
    uint64_t *saved = registers->saved;
    if (ptrace(PTRACE_GETREGS, tid, NULL, saved))
        return false;
    registers->pc = saved[RIP];
    registers->thread_pointer = saved[FS_BASE];
    registers->call = saved[ORIG_RAX];
    registers->result = saved[RAX];
    memcpy(registers->arguments, (uint64_t[]){saved[RDI], saved[RSI], saved[RDX], saved[R10]},
           sizeof registers->arguments);
    registers->is_32_bit = saved[CS] == CODE_32_BIT;
    registers->can_step = saved[CS] == CODE_64_BIT && !(saved[EFLAGS] & TRAP_FLAG);
    return true;
}

static bool poke(pid_t tid, size_t word, uint64_t value)
{
    return ptrace(PTRACE_POKEUSER, tid, word * sizeof value, value) == 0;
}

void thread_restart_call(pid_t tid, const struct thread_registers *registers UNUSED)
{
    poke(tid, RAX, -RESTART_UNLESS_HANDLED);
}

bool thread_make_call(pid_t tid, const struct thread_registers *registers,
                      const struct system_call *call)
{
    enum { SYSCALL_SIZE = 2 };
    static const uint8_t places[] = {RDI, RSI, RDX, R10, R8, R9};
    struct thread_registers changed = *registers;
    for (size_t i = 0; i < COUNT_OF(places); i++)
        changed.saved[places[i]] = call->arguments[i];
    changed.saved[RAX] = call->number;
    changed.saved[ORIG_RAX] = UINT64_MAX;
    changed.saved[RIP] -= SYSCALL_SIZE;
    return ptrace(PTRACE_SETREGS, tid, NULL, changed.saved) == 0;
}

void thread_return_from_call(pid_t tid, const struct thread_registers *registers, int64_t result)
{
    struct thread_registers changed = *registers;
    changed.saved[RAX] = result;
    ptrace(PTRACE_SETREGS, tid, NULL, changed.saved);
}

bool thread_move_breakpoint(pid_t tid, uint64_t old_address, uint64_t address)
{
    return address
               ? poke(tid, DEBUG_ADDRESS, address) && (old_address || poke(tid, DEBUG_CONTROL, 1))
               : poke(tid, DEBUG_CONTROL, 0);
}

bool thread_pass_breakpoint(pid_t tid, const struct thread_registers *registers)
{
    uint64_t flags = registers->saved[EFLAGS];
    return flags & RESUME_FLAG || poke(tid, EFLAGS, flags | RESUME_FLAG);
}

static uint64_t value_of(ZydisRegister name, const uint64_t *saved)
{
    static const uint8_t places[] = {RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI,
                                     R8,  R9,  R10, R11, R12, R13, R14, R15};
    return name == ZYDIS_REGISTER_NONE ? 0 : saved[places[ZydisRegisterGetId(name) & 15]];
}

static uint64_t cut_to_address_width(const ZydisDecodedInstruction *decoded, uint64_t value)
{
    return decoded->address_width == 32 ? (uint32_t)value : value;
}

static uint64_t address_of(const ZydisDecodedInstruction *decoded,
                           const ZydisDecodedOperandMem *memory, const uint64_t *saved)
{
    bool is_relative = memory->base == ZYDIS_REGISTER_RIP || memory->base == ZYDIS_REGISTER_EIP;
    uint64_t offset = (is_relative ? saved[RIP] + decoded->length : value_of(memory->base, saved)) +
                      value_of(memory->index, saved) * memory->scale + memory->disp.value;
    return cut_to_address_width(decoded, offset) +
           (memory->segment == ZYDIS_REGISTER_FS ? saved[FS_BASE] : 0) +
           (memory->segment == ZYDIS_REGISTER_GS ? saved[GS_BASE] : 0);
}

static bool jump_is_taken(const ZydisDecodedInstruction *decoded, uint8_t condition,
                          const uint64_t *saved)
{
    enum { ZERO = 4, NOT_ZERO = 5 };
    uint64_t count = cut_to_address_width(decoded, saved[RCX]);
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_JRCXZ:
    case ZYDIS_MNEMONIC_JECXZ:
        return count == 0;
    case ZYDIS_MNEMONIC_LOOP:
        return count != 1;
    case ZYDIS_MNEMONIC_LOOPE:
        return count != 1 && x86_condition_holds(ZERO, saved[EFLAGS]);
    case ZYDIS_MNEMONIC_LOOPNE:
        return count != 1 && x86_condition_holds(NOT_ZERO, saved[EFLAGS]);
    default:
        return x86_condition_holds(condition, saved[EFLAGS]);
    }
}

enum branch_outcome thread_foresee(const struct thread_registers *registers,
                                   const struct instruction *branch, const void *code, uint64_t *to)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code, branch->length, &decoded, operands)))
        return BRANCH_UNKNOWN;
    const uint64_t *saved = registers->saved;
    bool returns = branch->flow == FLOW_RETURN;
    if (returns || operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY) {
        *to = returns ? saved[RSP] : address_of(&decoded, &operands[0].mem, saved);
        return BRANCH_THROUGH_MEMORY;
    }
    *to = branch->indirect ? value_of(operands[0].reg.value, saved) : branch->target;
    bool is_taken =
        branch->flow != FLOW_JUMP_IF || jump_is_taken(&decoded, branch->condition, saved);
    return is_taken ? BRANCH_TAKEN : BRANCH_NOT_TAKEN;
}
