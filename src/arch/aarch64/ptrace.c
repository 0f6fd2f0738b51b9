/*
 * Before a thread stops for a signal or for its tracer, this kernel forgets the system call that it
 * was in, and moves one that will start again back to its svc. So the code has to tell of the call.
 */
#include "arch/ptrace.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "sys/proc.h"

/* The words of the kernel's struct pt_regs that follow the registers. ptrace shows the first. */
enum { STATE = A64_REGISTER_COUNT, ORIGINAL_X0, CALL, SHOWN_WORDS = ORIGINAL_X0 };
enum { STATE_IS_32_BIT = 0x10, WORDS_OF_32_BIT = 18, PC_OF_32_BIT = 15 };
enum { NO_CALL = -1, RESTART_UNLESS_HANDLED = 514 /* the kernel's ERESTARTNOHAND */ };

struct registers registers_from_pt_regs(const uint64_t *saved)
{
    struct registers registers = {.known = ALL_REGISTERS};
    memcpy(registers.values, saved, A64_REGISTER_COUNT * sizeof *saved);
    if (saved[STATE] & STATE_IS_32_BIT)
        return (struct registers){.values[A64_PC] = saved[A64_PC], .known = REGISTER_BIT(A64_PC)};
    if ((int32_t)saved[CALL] != NO_CALL)
        registers_mark_in_system_call(&registers);
    return registers;
}

/* Returns the size that the kernel has for this set, or 0. */
static size_t transfer(int request, pid_t tid, long set, void *data, size_t size)
{
    struct iovec part = {.iov_base = data, .iov_len = size};
    return ptrace(request, tid, set, &part) ? 0 : part.iov_len;
}

static bool write_registers(pid_t tid, const struct thread_registers *registers)
{
    return transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, (void *)registers->saved,
                    SHOWN_WORDS * sizeof(uint64_t));
}

static bool is_svc(pid_t tid, uint64_t address)
{
    uint64_t word = ptrace(PTRACE_PEEKTEXT, tid, address - address % sizeof word, NULL);
    return (uint32_t)(word >> address % sizeof word * 8) == A64_SVC;
}

/* A handler that has just returned has left a copy of these very registers below the stack. */
static bool has_left_handler(pid_t tid, const uint64_t *saved)
{
    enum { PART = 4096, PARTS = 4 }; /* each is read whole or not at all */
    char below[PARTS * PART];
    uint64_t top = ROUND_UP(saved[A64_SP], (uint64_t)PART);
    size_t size = 0;
    while (size < sizeof below &&
           process_vm_readv(tid, &(struct iovec){below + sizeof below - size - PART, PART}, 1,
                            &(struct iovec){(void *)(top - size - PART), PART}, 1, 0) == PART)
        size += PART;
    return memmem(below + sizeof below - size, size, saved, A64_REGISTER_COUNT * sizeof *saved);
}

/*
 * The result has taken its register. The kernel still has the argument, but tells it only at a stop
 * for a system call, so this stop passes for one of seccomp's for a moment.
 */
static bool find_first_argument(pid_t tid, struct thread_registers *registers)
{
    enum { GET_SYSCALL_INFO = 0x420e };
    struct {
        uint64_t kind, pc, sp, number, first_argument;
    } call;
    siginfo_t stop;
    if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &stop))
        return false;
    siginfo_t disguise = stop;
    disguise.si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8;
    bool is_read = !ptrace(PTRACE_SETSIGINFO, tid, NULL, &disguise) &&
                   ptrace((int)GET_SYSCALL_INFO, tid, sizeof call, &call) >= (long)sizeof call;
    ptrace(PTRACE_SETSIGINFO, tid, NULL, &stop);
    if (is_read)
        registers->arguments[0] = call.first_argument;
    return is_read;
}

static void find_forgotten_call(pid_t tid, struct thread_registers *registers)
{
    int number = (int)registers->saved[A64_CALL_NUMBER];
    if (is_svc(tid, registers->pc)) {
        registers->call = number;
        registers->result = -RESTART_UNLESS_HANDLED;
    } else if (is_svc(tid, registers->pc - A64_INSTRUCTION_SIZE)) {
        registers->call = number;
        bool may_be_cut = registers->result == -EINTR || registers->result > 0;
        if (may_be_cut &&
            (has_left_handler(tid, registers->saved) || !find_first_argument(tid, registers)))
            registers->call = NO_CALL;
    }
}

bool thread_read_registers(pid_t tid, struct thread_registers *registers)
{
    *registers = (struct thread_registers){.call = NO_CALL, .saved[CALL] = (uint64_t)NO_CALL};
    uint64_t *saved = registers->saved;
    size_t size = transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, saved, SHOWN_WORDS * sizeof *saved);
    registers->is_32_bit = size == WORDS_OF_32_BIT * sizeof(uint32_t);
    if (registers->is_32_bit) {
        saved[A64_PC] = saved[PC_OF_32_BIT / 2] >> 32;
        saved[STATE] = STATE_IS_32_BIT;
    }
    registers->pc = saved[A64_PC];
    if (!size || registers->is_32_bit)
        return size;
    transfer(PTRACE_GETREGSET, tid, NT_ARM_TLS, &registers->thread_pointer, sizeof(uint64_t));
    int number = NO_CALL;
    transfer(PTRACE_GETREGSET, tid, NT_ARM_SYSTEM_CALL, &number, sizeof number);
    registers->call = number;
    registers->result = (int64_t)saved[A64_X0];
    memcpy(registers->arguments, saved, sizeof registers->arguments);
    if (number == NO_CALL)
        find_forgotten_call(tid, registers);
    return true;
}

static bool handler_will_run(pid_t tid)
{
    struct proc_status status;
    siginfo_t stop;
    if (!succeeds(proc_read_status(tid, &status)) || ptrace(PTRACE_GETSIGINFO, tid, NULL, &stop))
        return true;
    bool is_event = stop.si_code >> 8 == PTRACE_EVENT_STOP;
    uint64_t arriving = is_event ? 0 : UINT64_C(1) << (stop.si_signo - 1);
    return (status.deliverable_signals | arriving) & status.handled_signals;
}

void thread_restart_call(pid_t tid, const struct thread_registers *registers)
{
    struct thread_registers changed = *registers;
    if (!handler_will_run(tid)) {
        changed.saved[A64_X0] = registers->arguments[0];
        changed.saved[A64_PC] -= A64_INSTRUCTION_SIZE;
    }
    write_registers(tid, &changed);
}

bool thread_make_call(pid_t tid, const struct thread_registers *registers,
                      const struct system_call *call)
{
    struct thread_registers changed = *registers;
    memcpy(changed.saved, call->arguments, sizeof call->arguments);
    changed.saved[A64_CALL_NUMBER] = call->number;
    changed.saved[A64_PC] -= A64_INSTRUCTION_SIZE;
    return write_registers(tid, &changed);
}

void thread_return_from_call(pid_t tid, const struct thread_registers *registers, int64_t result)
{
    struct thread_registers changed = *registers;
    changed.saved[A64_X0] = result;
    write_registers(tid, &changed);
}

/* `record --step` is refused on this processor, and no thread has `can_step`. */
bool thread_move_breakpoint(pid_t tid UNUSED, uint64_t old_address UNUSED, uint64_t address UNUSED)
{
    return false;
}

bool thread_pass_breakpoint(pid_t tid UNUSED, const struct thread_registers *registers UNUSED)
{
    return false;
}

enum branch_outcome thread_foresee(const struct thread_registers *registers UNUSED,
                                   const struct instruction *branch UNUSED, const void *code UNUSED,
                                   uint64_t *to UNUSED)
{
    return BRANCH_UNKNOWN;
}
