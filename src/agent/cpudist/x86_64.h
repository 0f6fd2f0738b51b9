/* What the timing agent needs from the processor. */
#pragma once

#include <stdint.h>

/* Runs at a constant rate. It need not agree between cores. */
static inline uint64_t read_cycles(void)
{
    return __builtin_ia32_rdtsc();
}

/* Differs between all live threads of a process. */
static inline uintptr_t read_thread_pointer(void)
{
    uintptr_t pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

/* Calls `function` with the stack pointer at `top`, which is aligned to 16 bytes. */
void call_on_stack(void *argument, void (*function)(void *), void *top);
