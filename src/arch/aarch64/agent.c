#include "arch/agent.h"

#include <errno.h>
#include <linux/audit.h>

/* Unwinders know a signal frame by these very instructions, where no unwind table covers them. */
__asm__(".pushsection .text\n"
        "    nop\n"
        ".globl machine_return_from_signal\n"
        ".hidden machine_return_from_signal\n"
        "machine_return_from_signal:\n"
        "    mov x8, #139\n"
        "    svc #0\n"
        ".popsection");

/* The frame pointer leads unwinders back to the old stack. */
#define STACK_SWITCH(name, function, top)                                                          \
    ASSEMBLY_FUNCTION(name, "    stp x29, x30, [sp, #-16]!\n"                                      \
                            "    .cfi_def_cfa_offset 16\n"                                         \
                            "    .cfi_offset x29, -16\n"                                           \
                            "    .cfi_offset x30, -8\n"                                            \
                            "    mov x29, sp\n"                                                    \
                            "    .cfi_def_cfa_register x29\n"                                      \
                            "    mov sp, " top "\n"                                                \
                            "    blr " function "\n"                                               \
                            "    mov sp, x29\n"                                                    \
                            "    ldp x29, x30, [sp], #16\n"                                        \
                            "    .cfi_def_cfa sp, 0\n"                                             \
                            "    .cfi_restore x29\n"                                               \
                            "    .cfi_restore x30\n"                                               \
                            "    ret\n")

STACK_SWITCH("call_on_stack", "x1", "x2");
STACK_SWITCH("machine_handle_on_stack", "x3", "x4");

_Static_assert(offsetof(ucontext_t, uc_mcontext.regs[A64_FIRST_PRESERVED]) == 336 &&
                   offsetof(ucontext_t, uc_mcontext.sp) == 432,
               "the offsets below");
ASSEMBLY_FUNCTION("machine_save_context", "    stp x19, x20, [x0, #336]\n"
                                          "    stp x21, x22, [x0, #352]\n"
                                          "    stp x23, x24, [x0, #368]\n"
                                          "    stp x25, x26, [x0, #384]\n"
                                          "    stp x27, x28, [x0, #400]\n"
                                          "    stp x29, x30, [x0, #416]\n"
                                          "    mov x1, sp\n"
                                          "    stp x1, x30, [x0, #432]\n"
                                          "    ret\n");

void machine_read_registers(const ucontext_t *context, struct registers *registers)
{
    machine_copy(registers->values, (uint64_t)context->uc_mcontext.regs,
                 A64_REGISTER_COUNT * sizeof *registers->values);
    registers->known = ALL_REGISTERS;
}

uint64_t machine_trapped_argument(const ucontext_t *context, unsigned index)
{
    return context->uc_mcontext.regs[index];
}

bool machine_make_trapped_call(const siginfo_t *info, ucontext_t *context)
{
    unsigned long long *x = context->uc_mcontext.regs;
    if (info->si_arch != AUDIT_ARCH_AARCH64)
        return false;
    long result = KERNEL(info->si_syscall, x[0], x[1], x[2], x[3], x[4], x[5]);
    /* A handler lacks the thread's protection keys. */
    if (result == -EFAULT)
        return false;
    x[0] = result;
    return true;
}

void machine_repeat_trapped_call(ucontext_t *context)
{
    context->uc_mcontext.pc -= A64_INSTRUCTION_SIZE;
}
