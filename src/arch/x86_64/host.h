/* x86-64 as the processor that corecut runs on. Include arch/host.h instead. */
#pragma once

#include <asm/errno.h>
#include <linux/elf-em.h>
#include <stddef.h>

#include "arch/x86_64/registers.h"

#define HOST_MACHINE EM_X86_64
#define HOST_ADDRESS_BITS 47 /* of an address that a process gets without asking for more */
#define HOST_RED_ZONE 128U   /* the bytes below the stack pointer that a function may use */
#define HOST_LONGEST_INSTRUCTION 15
#define HOST_LARGEST_PAGE_SIZE 4096U
#define HOST_CAN_STEP true
/* Where this is false, the kernel accepts the request and ignores it. */
#define HOST_HONOURS_PRECISE_IP true
#define HOST_TRAPS_BEFORE_ACCESS false /* so the kernel must step a thread past a breakpoint */
/* The bounds of the kernel's image, which starts at `text` if that is known. */
#define HOST_KERNEL_START UINT64_C(0xffffffff80000000)
#define HOST_KERNEL_END(text) UINT64_C(0xffffffffc0000000)
/* How far below the thread pointer the C library's record of the thread, its pthread_t, may be. */
#define HOST_THREAD_RECORD_BELOW 0U
/* The bytes around that pointer with the first thread-local variables and the values of keys. */
#define HOST_LOCALS_BELOW 512UL
#define HOST_LOCALS_ABOVE 2048UL
/* Whether a program sets that pointer itself, so that the kernel learns it at the next switch. */
#define HOST_SAVES_THREAD_POINTER_LATE false
/* Of these registers, the one with `g` where Go without C keeps it nowhere else; otherwise 0. */
#define HOST_GO_REGISTER(values) 0
/* The sample_regs_user that unwinding needs: perf's numbers less the flags and the segments. */
#define PERF_UNWIND_REGISTERS UINT64_C(0xff01ff)
#define ALL_REGISTERS (REGISTER_BIT(X86_REGISTER_COUNT) - 1)

enum { REGISTER_PC = DWARF_RIP, REGISTER_SP = DWARF_RSP, REGISTER_FP = DWARF_RBP };
enum { REGISTER_FIRST_ARGUMENT = DWARF_RDI };
/* The kernel's struct pt_regs is the start of ptrace's user_regs_struct. */
enum { HOST_PT_REGS_WORDS = 21, HOST_PT_REGS_SP = 19, HOST_PT_REGS_FP = 4, HOST_PTRACE_WORDS = 27 };
/* So many words at the start of that, or of an mcontext_t, hold all the general registers. */
enum { HOST_GENERAL_WORDS = 16 };
/* Words of a signal frame, counted from its stack_t. */
enum { HOST_SIGNAL_SP = 18, HOST_SIGNAL_WORDS };

#ifdef __bpf__
struct thread_struct {
    unsigned long fsbase;
} __attribute__((preserve_access_index));

#define HOST_THREAD_POINTER(task) ((task)->thread.fsbase)
#else
#define MACHINE_PAGE_SIZE 4096U
#define HOST_RETURN_COLUMN "%rip" /* for the assembler */
#define HOST_TRAP "ud2"
#define machine_stack_pointer(context) ((uint64_t)(context)->uc_mcontext.gregs[REG_RSP])

struct registers registers_from_pt_regs(const uint64_t *saved);

/* On entry the kernel saves -ENOSYS in place of the result. */
static inline bool registers_are_in_system_call(const struct registers *registers)
{
    return registers_have(registers, DWARF_RAX) &&
           registers->values[DWARF_RAX] == (uint64_t)-ENOSYS;
}

static inline void registers_mark_in_system_call(struct registers *registers)
{
    registers_set(registers, DWARF_RAX, (uint64_t)-ENOSYS);
}

static inline uint64_t machine_thread_pointer(void)
{
    uint64_t pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

/* Runs at a constant rate. It need not agree between cores. */
static inline uint64_t read_cycles(void)
{
    return __builtin_ia32_rdtsc();
}

/* Returns a negative errno on failure. */
static inline long machine_call(long number, long first, long second, long third, long fourth,
                                long fifth, long sixth)
{
    register long r10 __asm__("r10") = fourth;
    register long r8 __asm__("r8") = fifth;
    register long r9 __asm__("r9") = sixth;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

static inline void machine_copy(void *to, uint64_t from, size_t size)
{
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}
#endif
