#include <elf.h>
#include <sys/ptrace.h>
#include <sys/reg.h>
#include <sys/uio.h>

#include "arch/x86_64/code.h"
#include "arch/x86_64/emulator/machine.h"
#include "base/alloc.h"

static const uint8_t saved_places[NO_REGISTER] = {RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI,
                                                  R8,  R9,  R10, R11, R12, R13, R14, R15};

struct emulator *emulator_create(void)
{
    return xcalloc(1, sizeof(struct emulator));
}

void emulator_destroy(struct emulator *emulator)
{
    free(emulator);
}

static void read_vectors(struct emulator *cpu, pid_t tid)
{
    enum {
        CONTROL_AT = 24,
        LOW_HALVES_AT = 160,
        HIGH_HALVES_AT = 576
    }; /* as xsave lays them out */
    enum { USUAL_CONTROL = 0x1f80, STATUS_BITS = 0x3f };
    uint8_t state[HIGH_HALVES_AT + VECTOR_COUNT * XMM_SIZE] = {0};
    struct iovec place = {.iov_base = state, .iov_len = sizeof state};
    bool is_read = ptrace(PTRACE_GETREGSET, tid, NT_X86_XSTATE, &place) == 0;
    uint32_t control;
    memcpy(&control, state + CONTROL_AT, sizeof control);
    cpu->has_usual_rounding = (control & ~STATUS_BITS) == USUAL_CONTROL;
    for (size_t i = 0; i < VECTOR_COUNT; i++) {
        memcpy(cpu->vectors[i].bytes, state + LOW_HALVES_AT + i * XMM_SIZE, XMM_SIZE);
        memcpy(cpu->vectors[i].bytes + XMM_SIZE, state + HIGH_HALVES_AT + i * XMM_SIZE, XMM_SIZE);
        cpu->known_bytes[i] = is_read ? YMM_SIZE : 0;
    }
}

void emulator_start(struct emulator *emulator, pid_t tid, const struct thread_registers *registers)
{
    emulator->pc = registers->pc;
    emulator->flags = registers->saved[EFLAGS];
    emulator->thread_pointer = registers->thread_pointer;
    for (size_t i = 0; i < NO_REGISTER; i++)
        emulator->general[i] = registers->saved[saved_places[i]];
    read_vectors(emulator, tid);
    shadow_reset(&emulator->memory, tid);
}

static bool run_branch(struct emulator *cpu, const struct operation *operation,
                       struct emulated_step *step)
{
    uint8_t flow = operation->instruction.flow;
    uint64_t following = step->next;
    step->is_taken = flow != FLOW_JUMP_IF || x86_condition_holds(operation->condition, cpu->flags);
    if (flow == FLOW_RETURN)
        return !operation->count && integer_pop(cpu, &step->next);
    return !step->is_taken || (integer_load(cpu, operation->operands, &step->next) &&
                               (flow != FLOW_CALL || integer_push(cpu, following)));
}

static bool run(struct emulator *cpu, const struct operation *operation, struct emulated_step *step)
{
    const struct operand *operands = operation->operands;
    uint64_t value;
    switch (operation->family) {
    case BRANCH:
        return run_branch(cpu, operation, step);
    case INTEGER:
        return integer_run(cpu, operation);
    case MOVE_IF:
        return integer_load(cpu, &operands[x86_condition_holds(operation->condition, cpu->flags)],
                            &value) &&
               integer_store(cpu, operands, value);
    case SET_IF:
        return integer_store(cpu, operands, x86_condition_holds(operation->condition, cpu->flags));
    case SIMD:
        return simd_run(cpu, operation);
    default:
        return false;
    }
}

bool emulator_step(struct emulator *emulator, struct emulated_step *step)
{
    const struct operation *operation = operation_at_pc(emulator);
    if (!operation)
        return false;
    *step = (struct emulated_step){.instruction = operation->instruction,
                                   .next = emulator->pc + operation->instruction.length};
    if (!run(emulator, operation, step))
        return false;
    emulator->pc = step->next;
    return true;
}
