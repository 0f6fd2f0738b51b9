/* The frame in the walker's window, whether it runs or belongs to a suspended coroutine. */
#pragma once

#include "python/walker/walker_memo.h"

#define PYTHON_MEMBER_AT(type, walker, at, member)                                                 \
    PYTHON_MEMBER(type, (walker)->window, PYTHON_FRAME_BYTES, (at) + (walker)->target.layout.member)
#define PYTHON_FRAME_MEMBER(type, walker, member)                                                  \
    PYTHON_MEMBER_AT(type, walker, (walker)->frame_at, member)

PYTHON_INLINE int32_t python_instruction(struct python_walker *walker,
                                         const struct python_memo *memo)
{
    const struct python_layout *layout = &walker->target.layout;
    uint64_t offset;
    if (layout->minor < 11) {
        offset = PYTHON_FRAME_MEMBER(python_half, walker, frame_instruction);
        offset <<= layout->minor == 10;
    } else {
        uint64_t bytecode = memo->address + layout->code_bytecode;
        /* Without the GIL, each thread runs its own copy. A count comes before their addresses. */
        uint64_t copy = PYTHON_FRAME_MEMBER(python_half, walker, frame_bytecode_copy);
        if (layout->frame_bytecode_copy && copy)
            bytecode = python_read_word(walker, memo->bytecode_copies + 8 + 8 * copy);
        offset = PYTHON_FRAME_MEMBER(python_word, walker, frame_instruction) - bytecode;
    }
    return offset >> 30 ? PYTHON_NOT_STARTED : (int32_t)offset;
}

/* The frame's code, or NULL if it has none. */
PYTHON_INLINE struct python_memo *python_meet_frame(struct python_walker *walker)
{
    uint64_t code =
        PYTHON_FRAME_MEMBER(python_word, walker, frame_code) & ~(uint64_t)PYTHON_POINTER_TAGS;
    uint64_t function = PYTHON_FRAME_MEMBER(python_word, walker, frame_function);
    struct python_memo *memo = python_memo_for(walker, code);
    if (python_recall(walker, memo, code, function))
        return memo;
    if (!python_meet_code(walker, code, memo))
        return 0;
    walker->coroutine_flags |= memo->coroutine_flags;
    python_keep_memo(walker, memo, function);
    return memo;
}

/* Counts a step along a chain. True once the chain has been seen to form a loop. */
PYTHON_INLINE bool python_is_landmark(struct python_walker *walker, uint64_t link)
{
    if (link == walker->landmark)
        return true;
    walker->steps++;
    if (!(walker->steps & (walker->steps - 1)))
        walker->landmark = link;
    return false;
}
