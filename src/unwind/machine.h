/* What is known of a thread in one frame: its registers, and the copies of its stacks. */
#pragma once

#include "unwind/unwind.h"

struct machine {
    const struct arch *arch;
    struct registers registers;
    struct stack_copy stacks[2];
    const struct outer_memory *outer; /* may be NULL */
    bool missed_memory;               /* a read fell outside the copies */
};

static inline bool machine_read(struct machine *machine, uint64_t address, void *value, size_t size)
{
    if (LIKELY(stack_copy_read(&machine->stacks[0], address, value, size)) ||
        stack_copy_read(&machine->stacks[1], address, value, size) ||
        (machine->outer && outer_memory_read(machine->outer, address, value, size)))
        return true;
    machine->missed_memory = true;
    return false;
}

static inline bool machine_read_word(struct machine *machine, uint64_t address, uint64_t *value)
{
    if (LIKELY(machine->arch->word_size == sizeof *value))
        return machine_read(machine, address, value, sizeof *value);
    uint32_t narrow;
    if (!machine_read(machine, address, &narrow, sizeof narrow))
        return false;
    *value = narrow;
    return true;
}

/* Evaluates a DWARF expression, which starts with `*pushed` on its stack if that is given. */
bool machine_evaluate(struct machine *machine, struct cursor expression, const uint64_t *pushed,
                      uint64_t *result);
