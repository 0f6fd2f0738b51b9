/* The registers of a thread that ptrace holds on the host. */
#pragma once

#include <sys/types.h>

#include "arch/arch.h"
#include "arch/host.h"

struct thread_registers {
    uint64_t pc, thread_pointer;
    int64_t call, result; /* the number of its system call, or a negative one outside any */
    uint64_t arguments[4];
    bool is_32_bit;
    bool can_step;                     /* it runs 64-bit code, and is not stepping itself */
    uint64_t saved[HOST_PTRACE_WORDS]; /* as the kernel gave them */
};

bool thread_read_registers(pid_t tid, struct thread_registers *registers);
/* Has a system call that failed with EINTR start again, unless a signal's handler runs. After a
 * long stop call it again, since some kernels leave it to the tracer to look for signals. */
void thread_restart_call(pid_t tid, const struct thread_registers *registers);
/* Does so if need be: epoll_wait and its like fail after any stop. */
void thread_hide_interruption(pid_t tid, const struct thread_registers *registers);

struct system_call {
    int64_t number;
    uint64_t arguments[6];
};

/* `registers` are those with which it returned from a call. It makes this one from that place. */
bool thread_make_call(pid_t tid, const struct thread_registers *registers,
                      const struct system_call *call);
/* Puts those registers back, with another result. */
void thread_return_from_call(pid_t tid, const struct thread_registers *registers, int64_t result);

/* Only `record --step` needs the rest. An `address` of 0 removes the thread's breakpoint. */
bool thread_move_breakpoint(pid_t tid, uint64_t old_address, uint64_t address);
/* Keeps a breakpoint on the current instruction from firing before it has run. */
bool thread_pass_breakpoint(pid_t tid, const struct thread_registers *registers);
enum branch_outcome { BRANCH_UNKNOWN, BRANCH_NOT_TAKEN, BRANCH_TAKEN, BRANCH_THROUGH_MEMORY };
/* What the branch at the pc will do. `*to` gets its target, or the address where that is stored. */
enum branch_outcome thread_foresee(const struct thread_registers *registers,
                                   const struct instruction *branch, const void *code,
                                   uint64_t *to);
