/*
 * What is captured of a thread's callers beyond the plain copy of its stack. It passes from the
 * kernel, an agent or the watcher to the recorder as:
 *
 *     struct outer_header | the bytes of `go_stack` | the links | the bytes of `tail`
 */
#pragma once

#include <stdint.h>

/* The two words that a frame pointer points at: the caller's own, and the return address. */
struct frame_link {
    uint64_t address;
    uint64_t words[2]; /* in a 32-bit process, the first holds both */
};

struct stack_extent {
    uint64_t address, size;
};

struct outer_header {
    /* A thread of Go has two stacks, its own and its goroutine's. This is the one it has left. */
    struct stack_extent go_stack;
    uint64_t goroutine_pc;   /* where the goroutine stopped, if that stack is its; else 0 */
    uint64_t goroutine_link; /* its link register there, on a processor that has one */
    uint64_t link_count;
    /* What follows the last link, for callers without frame pointers, such as the C library's. */
    struct stack_extent tail;
};
