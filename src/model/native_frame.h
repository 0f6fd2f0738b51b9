/* A frame as the unwinder finds it, before it has a name, and the memory that it lies in. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/containers/vec.h"

struct native_frame {
    uint64_t pc;
    /* The frame's own stack memory is [sp, cfa). `cfa` is 0 where it could not be found. */
    uint64_t sp, cfa;
    /* False for the leaf and for both sides of a signal's delivery. Name pc - 1 if true. */
    bool is_return_address;
    bool lacks_caller; /* frames may be missing between this one and the next */
};

typedef VEC(struct native_frame) native_frame_vec;

struct stack_copy {
    uint64_t address; /* of the first byte, in the process */
    const void *bytes;
    size_t size;
};

static inline bool stack_copy_read(const struct stack_copy *stack, uint64_t address, void *value,
                                   size_t size)
{
    uint64_t offset = address - stack->address;
    if (offset >= stack->size || stack->size - offset < size)
        return false;
    memcpy(value, (const char *)stack->bytes + offset, size);
    return true;
}
