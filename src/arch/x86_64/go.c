/* Go's conventions on x86. */
#include "arch/code_walk.h"
#include "arch/x86_64/code.h"

/* A function that has a frame saves the frame pointer at its top. */
bool x86_go_row(const struct code_stretch *function UNUSED, uint32_t frame_size,
                bool interrupts UNUSED, struct frame_row *row)
{
    *row = (struct frame_row){
        .cfa = {.kind = RECOVER_IS_REGISTER, .base = DWARF_RSP, .offset = frame_size + INT64_C(8)},
        .registers[DWARF_RIP] = {.kind = RECOVER_AT_CFA, .offset = -8}};
    if (frame_size)
        row->registers[DWARF_RBP] = (struct recovery){.kind = RECOVER_AT_CFA, .offset = -16};
    return true;
}

/* Whether the instruction is these bytes and then a number. */
static bool has_operand(struct cursor code, size_t length, const char *bytes, int32_t *number)
{
    size_t size = strlen(bytes);
    if (length != size + sizeof *number || cursor_left(&code) < length ||
        memcmp(cursor_bytes(&code, size), bytes, size) != 0)
        return false;
    *number = (int32_t)cursor_u32(&code);
    return true;
}

/* systemstack loads the running goroutine, and then compares it with the thread's `curg`. */
struct go_target x86_find_go_target(const struct code_stretch *systemstack)
{
    struct go_target target = {0};
    struct code_walk walk = code_walk_over(systemstack->file, systemstack->start, systemstack->end);
    for (struct cursor code = walk.code; code_walk_step(&walk); code = walk.code) {
        size_t length = walk.instruction.length;
        int32_t number;
        if (has_operand(code, length, "\x64\x48\x8b\x04\x25", &number) || /* mov %fs:n, %rax */
            has_operand(code, length, "\x48\xc7\xc1", &number)) {         /* mov $n, %rcx */
            target.offset = number;
        } else if (has_operand(code, length, "\x48\x8b\x0d", &number)) { /* mov n(%rip), %rcx */
            target.offset_address = walk.instruction.operand;
        } else if (has_operand(code, length, "\x48\x3b\x83", &number)) { /* cmp n(%rbx), %rax */
            target.curg_offset = target.offset || target.offset_address ? number : 0;
            break;
        }
    }
    return target;
}
