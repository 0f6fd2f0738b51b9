/* AArch64 as the processor that corecut runs on. Include arch/host.h instead. */
#pragma once

#include <linux/elf-em.h>
#include <stddef.h>

#include "arch/aarch64/registers.h"

#define HOST_MACHINE EM_AARCH64
#define HOST_ADDRESS_BITS 48
#define HOST_RED_ZONE 16U /* only Go has one, for its frame pointer */
#define HOST_LONGEST_INSTRUCTION A64_INSTRUCTION_SIZE
#define HOST_LARGEST_PAGE_SIZE 65536U
#define HOST_CAN_STEP false
#define HOST_HONOURS_PRECISE_IP false
#define HOST_TRAPS_BEFORE_ACCESS true
#define HOST_KERNEL_START UINT64_C(0xffff000000000000)
#define HOST_KERNEL_END(text) ((text) ? (text) + (128 << 20) : UINT64_MAX)
#define HOST_THREAD_RECORD_BELOW 4096U
#define HOST_LOCALS_BELOW 2048UL
#define HOST_LOCALS_ABOVE 1024UL
#define HOST_SAVES_THREAD_POINTER_LATE true
#define HOST_GO_REGISTER(values) (values)[28]
#define PERF_UNWIND_REGISTERS ALL_REGISTERS
#define ALL_REGISTERS (REGISTER_BIT(A64_REGISTER_COUNT) - 1)

enum { REGISTER_PC = A64_PC, REGISTER_SP = A64_SP, REGISTER_FP = A64_FP };
enum { REGISTER_FIRST_ARGUMENT = A64_X0 };
enum { HOST_PT_REGS_WORDS = 36, HOST_PT_REGS_SP = A64_SP, HOST_PT_REGS_FP = A64_FP };
enum { HOST_PTRACE_WORDS = HOST_PT_REGS_WORDS };
enum { HOST_GENERAL_WORDS = 32 };
enum { HOST_SIGNAL_SP = 52, HOST_SIGNAL_WORDS };

#ifdef __bpf__
struct thread_struct {
    struct {
        unsigned long tp_value;
    } uw;
} __attribute__((preserve_access_index));

#define HOST_THREAD_POINTER(task) ((task)->thread.uw.tp_value)
#else
#include <unistd.h>

#define MACHINE_PAGE_SIZE ((unsigned)getpagesize())
#define HOST_RETURN_COLUMN "x30"
#define HOST_TRAP "udf #0"
#define machine_stack_pointer(context) ((uint64_t)(context)->uc_mcontext.sp)

struct registers registers_from_pt_regs(const uint64_t *saved);

/* No register shows a system call, so a bit of `known` beyond them all does. */
static inline bool registers_are_in_system_call(const struct registers *registers)
{
    return registers->known & REGISTER_BIT(REGISTER_COUNT);
}

static inline void registers_mark_in_system_call(struct registers *registers)
{
    registers->known |= REGISTER_BIT(REGISTER_COUNT);
}

static inline uint64_t machine_thread_pointer(void)
{
    uint64_t pointer;
    __asm__("mrs %0, tpidr_el0" : "=r"(pointer));
    return pointer;
}

/* The generic timer, which ticks 25 to 1,000 million times a second. */
static inline uint64_t read_cycles(void)
{
    uint64_t count;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
    return count;
}

static inline long machine_call(long number, long first, long second, long third, long fourth,
                                long fifth, long sixth)
{
    register long x0 __asm__("x0") = first;
    register long x1 __asm__("x1") = second;
    register long x2 __asm__("x2") = third;
    register long x3 __asm__("x3") = fourth;
    register long x4 __asm__("x4") = fifth;
    register long x5 __asm__("x5") = sixth;
    register long x8 __asm__("x8") = number;
    __asm__ volatile("svc #0"
                     : "+r"(x0)
                     : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8)
                     : "memory");
    return x0;
}

static inline void machine_copy(void *to, uint64_t from, size_t size)
{
    __asm__ volatile("1:  cmp %2, #16\n"
                     "    b.lo 2f\n"
                     "    ldp x9, x10, [%1], #16\n"
                     "    stp x9, x10, [%0], #16\n"
                     "    sub %2, %2, #16\n"
                     "    b 1b\n"
                     "2:  cbz %2, 3f\n"
                     "    ldrb w9, [%1], #1\n"
                     "    strb w9, [%0], #1\n"
                     "    sub %2, %2, #1\n"
                     "    b 2b\n"
                     "3:"
                     : "+r"(to), "+r"(from), "+r"(size)
                     :
                     : "x9", "x10", "cc", "memory");
}
#endif
