/* The part of arch/ptrace.h that is the same on every processor. */
#include "arch/ptrace.h"

#include <errno.h>
#include <sys/syscall.h>

void thread_hide_interruption(pid_t tid, const struct thread_registers *registers)
{
    if (registers->call >= 0 && registers->result == -EINTR && registers->call != SYS_close &&
        !registers->is_32_bit)
        thread_restart_call(tid, registers);
}
