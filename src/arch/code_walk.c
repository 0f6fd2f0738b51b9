#include "arch/code_walk.h"

struct code_walk code_walk_over(const struct elf_file *file, uint64_t start, uint64_t end)
{
    return (struct code_walk){.arch = arch_of(file->machine),
                              .code = elf_file_bytes_at(file, start),
                              .address = start,
                              .next = start,
                              .end = end};
}

bool code_walk_step(struct code_walk *walk)
{
    if (walk->next >= walk->end || !cursor_left(&walk->code))
        return false;
    walk->address = walk->next;
    walk->arch->decode(walk->code.next, cursor_left(&walk->code), walk->address,
                       &walk->instruction);
    cursor_skip(&walk->code, walk->instruction.length);
    walk->next += walk->instruction.length;
    return true;
}

uint64_t code_run_length(const struct elf_file *file, uint64_t first, uint64_t last)
{
    struct code_walk walk = code_walk_over(file, first, last + 1);
    for (uint64_t length = 1; code_walk_step(&walk); length++) {
        uint8_t flow = walk.instruction.flow;
        if (walk.address == last)
            return length;
        if (flow == FLOW_JUMP || flow == FLOW_CALL || flow == FLOW_RETURN)
            break;
    }
    return 0;
}

bool code_can_branch(const struct elf_file *file, uint64_t from, uint64_t to, bool *is_return)
{
    struct code_walk walk = code_walk_over(file, from, UINT64_MAX);
    if (!code_walk_step(&walk))
        return false;
    /* Some processors name a comparison in place of the jump that they fused it with. */
    if (walk.instruction.flow == FLOW_NEXT &&
        !(code_walk_step(&walk) && walk.instruction.flow == FLOW_JUMP_IF))
        return false;
    *is_return = walk.instruction.flow == FLOW_RETURN;
    return !walk.instruction.target || walk.instruction.target == to;
}

bool code_is_entry_point(const struct arch *arch, const struct elf_file *file, uint64_t address)
{
    /* The dynamic loader's is the longest: it calls the constructors, and jumps to the program. */
    enum { LONGEST_ENTRY = 96 };
    if (!file->entry || address - file->entry >= LONGEST_ENTRY)
        return false;
    struct cursor code = elf_file_bytes_at(file, file->entry);
    struct instruction instruction = {.flow = FLOW_NEXT};
    while (cursor_offset(&code) <= address - file->entry) {
        if (instruction.flow == FLOW_JUMP || instruction.flow == FLOW_SYSTEM ||
            !arch->decode(code.next, cursor_left(&code), 0, &instruction) ||
            instruction.flow == FLOW_RETURN)
            return false;
        cursor_skip(&code, instruction.length);
    }
    return true;
}

uint64_t code_find_end(const struct elf_file *file, uint64_t start, uint64_t limit)
{
    enum { LONGEST_SEARCH = 16 << 10 };
    struct code_walk walk = code_walk_over(file, start, MIN(limit, start + LONGEST_SEARCH));
    for (uint64_t farthest = start; code_walk_step(&walk);) {
        const struct instruction *last = &walk.instruction;
        if (last->flow == FLOW_JUMP_IF && last->target < limit)
            farthest = MAX(farthest, last->target);
        bool leaves = last->target < walk.next || last->target >= limit;
        if (last->flow == FLOW_JUMP && !leaves)
            farthest = MAX(farthest, last->target);
        if ((last->flow == FLOW_RETURN || (last->flow == FLOW_JUMP && !last->indirect)) &&
            walk.next > farthest)
            return walk.next;
        if (last->flow == FLOW_JUMP && last->indirect)
            break;
    }
    return limit;
}

bool code_find_frame_edge(const struct arch *arch, const struct elf_file *file, uint64_t address,
                          size_t size, struct frame_edge *edge)
{
    struct cursor code = elf_file_bytes_at(file, address);
    code = cursor_over(code.next, MIN(cursor_left(&code), size), false);
    return arch->find_frame_edge(code, false, edge);
}
