/* What the timing agent needs from the processor. */
#pragma once

#include <stdint.h>

/* Runs at a constant rate. It need not agree between cores. */
static inline uint64_t read_cycles(void)
{
    return __builtin_ia32_rdtsc();
}

/* Calls `function` with the stack pointer at `top`, which is aligned to 16 bytes. */
void call_on_stack(void *argument, void (*function)(void *), void *top);
