/* The parts of arch/agent.h that are the same on every processor. */
#include "arch/agent.h"

#define HAS_RESTORER 0x04000000UL

/* A function with no caller, and a pointer to it, since C cannot spell its name. */
#define ROOT_FUNCTION(pointer, name)                                                               \
    __asm__(".pushsection .text\n"                                                                 \
            ".balign 4\n"                                                                          \
            ".type \"" name "\", @function\n"                                                      \
            "\"" name "\":\n"                                                                      \
            "1:  .cfi_startproc\n"                                                                 \
            "    .cfi_undefined " HOST_RETURN_COLUMN "\n"                                          \
            "    " HOST_TRAP "\n"                                                                  \
            "    .cfi_endproc\n"                                                                   \
            ".size \"" name "\", . - 1b\n"                                                         \
            ".section .data.rel.ro, \"aw\"\n"                                                      \
            ".balign 8\n"                                                                          \
            ".globl " #pointer "\n"                                                                \
            ".hidden " #pointer "\n" #pointer ": .quad 1b\n"                                       \
            ".popsection")

ROOT_FUNCTION(machine_process_start, "[process start]");
ROOT_FUNCTION(machine_process_exit, "[process exit]");
ROOT_FUNCTION(machine_thread_start, "[thread start]");

void machine_return_from_signal(void) __attribute__((visibility("hidden")));

signal_handler *machine_set_handler(int number, signal_handler *handler)
{
    struct kernel_sigaction old = {0};
    struct kernel_sigaction new = {.handler = handler,
                                   .flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK | HAS_RESTORER,
                                   .restorer = machine_return_from_signal,
                                   .mask = UINT64_MAX};
    KERNEL(SYS_rt_sigaction, number, &new, &old, sizeof new.mask);
    return (uintptr_t)old.handler > (uintptr_t)SIG_IGN ? old.handler : NULL;
}
