/*
 * What the agents need of the processor. A signal handler calls the kernel itself: libc would
 * change errno, and a sanitizer's memcpy would take the copying of a stack for an error.
 */
#pragma once

#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "arch/host.h"

/* Or the linker would make an agent need glibc's loader by name, and musl would refuse it. */
__asm__(".weak __tls_get_addr");

#define KERNEL_PADDED(number, a, b, c, d, e, f, ...)                                               \
    machine_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define KERNEL(...) KERNEL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

/* Returns the mask that there was. */
static inline uint64_t machine_set_signal_mask(uint64_t mask)
{
    uint64_t before = 0;
    KERNEL(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &before, sizeof mask);
    return before;
}

#define ASSEMBLY_FUNCTION(name, body)                                                              \
    __asm__(".pushsection .text\n"                                                                 \
            ".balign 4\n"                                                                          \
            ".globl " name "\n"                                                                    \
            ".hidden " name "\n"                                                                   \
            ".type " name ", @function\n" name ":\n"                                               \
            "    .cfi_startproc\n" body "    .cfi_endproc\n"                                       \
            ".size " name ", . - " name "\n"                                                       \
            ".popsection")

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

/* Never called. Each stands in a sample, as its whole stack, for time in which no agent can run. */
extern const void *const machine_process_start;
extern const void *const machine_process_exit;
extern const void *const machine_thread_start;

typedef void signal_handler(int number, siginfo_t *info, void *context);

struct kernel_sigaction {
    signal_handler *handler;
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

static inline struct kernel_sigaction machine_action_of(int number)
{
    struct kernel_sigaction action = {0};
    KERNEL(SYS_rt_sigaction, number, NULL, &action, sizeof action.mask);
    return action;
}

/* For a system call that raised SIGSYS: the argument, counted from 0. */
uint64_t machine_trapped_argument(const ucontext_t *context, unsigned index);
/* Makes the call, and leaves the result in `context`. False if the thread must make it itself. */
bool machine_make_trapped_call(const siginfo_t *info, ucontext_t *context);
/* The thread makes the call again when the handler returns. */
void machine_repeat_trapped_call(ucontext_t *context);

/* These call a function with the stack pointer at `top`, which is aligned to 16 bytes. */
void call_on_stack(void *argument, void (*function)(void *), void *top);
void machine_handle_on_stack(int number, siginfo_t *info, void *context, signal_handler *handler,
                             void *top);
/* The caller's registers that unwinding needs, as they are on return. Makes no system call. */
void machine_save_context(ucontext_t *context);
void machine_read_registers(const ucontext_t *context, struct registers *registers);
/* Like sigaction, for any signal. Returns the handler there was, or NULL. Blocks all signals. */
signal_handler *machine_set_handler(int number, signal_handler *handler);
