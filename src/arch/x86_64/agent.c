#include "arch/agent.h"

#include <errno.h>
#include <linux/audit.h>

#define SYSCALL_INSTRUCTION_SIZE 2

/* Unwinders know a signal frame by these very bytes, where no unwind table covers them. */
__asm__(".pushsection .text\n"
        "    nop\n"
        ".globl machine_return_from_signal\n"
        ".hidden machine_return_from_signal\n"
        "machine_return_from_signal:\n"
        "    movq $15, %rax\n"
        "    syscall\n"
        ".popsection");

/* The frame pointer leads unwinders back to the old stack. */
#define STACK_SWITCH(name, function, top)                                                          \
    ASSEMBLY_FUNCTION(name, "    pushq %rbp\n"                                                     \
                            "    .cfi_def_cfa_offset 16\n"                                         \
                            "    .cfi_offset %rbp, -16\n"                                          \
                            "    movq %rsp, %rbp\n"                                                \
                            "    .cfi_def_cfa_register %rbp\n"                                     \
                            "    movq " top ", %rsp\n"                                             \
                            "    call *" function "\n"                                             \
                            "    leave\n"                                                          \
                            "    .cfi_def_cfa %rsp, 8\n"                                           \
                            "    ret\n")

STACK_SWITCH("call_on_stack", "%rsi", "%rdx");
STACK_SWITCH("machine_handle_on_stack", "%rcx", "%r8");

_Static_assert(offsetof(ucontext_t, uc_mcontext.gregs[REG_R12]) == 72 && REG_RBP == 10 &&
                   REG_RBX == 11 && REG_RSP == 15 && REG_RIP == 16,
               "the offsets below");
ASSEMBLY_FUNCTION("machine_save_context", "    movq %r12, 72(%rdi)\n"
                                          "    movq %r13, 80(%rdi)\n"
                                          "    movq %r14, 88(%rdi)\n"
                                          "    movq %r15, 96(%rdi)\n"
                                          "    movq %rbp, 120(%rdi)\n"
                                          "    movq %rbx, 128(%rdi)\n"
                                          "    leaq 8(%rsp), %rax\n"
                                          "    movq %rax, 160(%rdi)\n"
                                          "    movq (%rsp), %rax\n"
                                          "    movq %rax, 168(%rdi)\n"
                                          "    ret\n");

void machine_read_registers(const ucontext_t *context, struct registers *registers)
{
    static const uint8_t places[X86_REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
    };
    for (unsigned number = 0; number < X86_REGISTER_COUNT; number++)
        registers->values[number] = context->uc_mcontext.gregs[places[number]];
    registers->known = ALL_REGISTERS;
}

uint64_t machine_trapped_argument(const ucontext_t *context, unsigned index)
{
    static const uint8_t places[] = {REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9};
    return context->uc_mcontext.gregs[places[index]];
}

bool machine_make_trapped_call(const siginfo_t *info, ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;
    if (info->si_arch != AUDIT_ARCH_X86_64)
        return false;
    long result =
        KERNEL(info->si_syscall, registers[REG_RDI], registers[REG_RSI], registers[REG_RDX],
               registers[REG_R10], registers[REG_R8], registers[REG_R9]);
    /* A handler lacks the thread's protection keys. */
    if (result == -EFAULT)
        return false;
    registers[REG_RAX] = result;
    return true;
}

void machine_repeat_trapped_call(ucontext_t *context)
{
    context->uc_mcontext.gregs[REG_RIP] -= SYSCALL_INSTRUCTION_SIZE;
}
