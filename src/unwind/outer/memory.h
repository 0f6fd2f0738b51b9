/* The memory beyond the plain copy of a stack, as the unwinder reads it. Zero it. */
#pragma once

#include "arch/arch.h"
#include "model/native_frame.h"
#include "unwind/outer/capture.h"

struct outer_memory {
    struct stack_copy go_stack, tail;
    uint64_t goroutine_pc, goroutine_link;
    VEC(struct frame_link) links; /* by address */
    bool is_kernels_chain;
};

void outer_memory_deinit(struct outer_memory *memory);
/* From a capture, which must outlive its use. An empty or damaged one leaves nothing. */
void outer_memory_load(struct outer_memory *memory, struct cursor capture);
/*
 * From the return addresses that the kernel found by following `frame_pointer`. It does not tell
 * where the links lie, so all but the first beyond `stack` get addresses that no process has.
 */
void outer_memory_load_chain(struct outer_memory *memory, const struct arch *arch,
                             const struct stack_copy *stack, uint64_t frame_pointer,
                             const uint64_t *return_addresses, size_t count);
bool outer_memory_read(const struct outer_memory *memory, uint64_t address, void *value,
                       size_t size);
