/* Go's conventions on AArch64. */
#include "arch/aarch64/code.h"
#include "arch/code_walk.h"

enum { STEP = A64_INSTRUCTION_SIZE, WORD = 8 };
enum { INTERRUPTION_SIZE = 16 }; /* of the frame in which a signal handler puts the link register */

#define IMMEDIATE_12 0x003ffc00U

/* Go saves the link register at the bottom of a frame, and the frame pointer just below that. */
bool a64_go_row(const struct code_stretch *function, uint32_t frame_size, bool interrupts,
                struct frame_row *row)
{
    /* Only assembly that C calls starts with sub sp, sp, #n. It lays out its frame as C does. */
    if ((a64_word_at(function->file, function->start) & ~IMMEDIATE_12) == 0xd10003ff)
        return false;
    int64_t height = (int64_t)frame_size + (interrupts ? INTERRUPTION_SIZE : 0);
    *row =
        (struct frame_row){.cfa = {.kind = RECOVER_IS_REGISTER, .base = A64_SP, .offset = height},
                           .registers[A64_PC] = {.kind = RECOVER_IS_REGISTER, .base = A64_LR}};
    if (interrupts)
        row->registers[A64_LR] =
            (struct recovery){.kind = RECOVER_AT_CFA, .offset = -INTERRUPTION_SIZE};
    if (frame_size) {
        row->registers[A64_PC] = (struct recovery){.kind = RECOVER_AT_CFA, .offset = -height};
        row->registers[A64_FP] =
            (struct recovery){.kind = RECOVER_AT_CFA, .offset = -height - WORD};
    }
    return true;
}

/* save_g reads the thread pointer, and then puts the offset of `g` in x27 in one step or two. */
static void find_offset(const struct elf_file *file, uint64_t function, struct go_target *target)
{
    enum { FARTHEST = 8 * STEP };
    uint64_t at = function, page = 0;
    for (; a64_word_at(file, at) != 0xd53bd040; at += STEP) /* mrs x0, tpidr_el0 */
        if (at - function == FARTHEST)
            return;
    for (unsigned i = 0; i < 2; i++) {
        uint32_t word = a64_word_at(file, at += STEP);
        if ((word & 0xdfc0001f) == 0xd280001b) /* movz or movk */
            target->offset |= (int32_t)(a64_field(word, 5, 16) << 16 * a64_field(word, 21, 1));
        else if ((word & ~IMMEDIATE_12) == 0xf940037b && page) /* ldr x27, [x27, #n] */
            target->offset_address = page + (uint64_t)a64_field(word, 10, 12) * WORD;
        else
            a64_is_page_address(word, at, &page);
    }
}

/* systemstack loads the thread's `curg` into x6, and later calls save_g. */
struct go_target a64_find_go_target(const struct code_stretch *systemstack)
{
    struct go_target target = {0};
    struct code_walk walk = code_walk_over(systemstack->file, systemstack->start, systemstack->end);
    while (code_walk_step(&walk) && !target.offset && !target.offset_address) {
        uint32_t word = a64_word_at(systemstack->file, walk.address);
        if ((word & ~IMMEDIATE_12) == 0xf9400086) /* ldr x6, [x4, #n] */
            target.curg_offset = a64_field(word, 10, 12) * WORD;
        else if (walk.instruction.flow == FLOW_CALL && !walk.instruction.indirect)
            find_offset(systemstack->file, walk.instruction.target, &target);
    }
    return target;
}
