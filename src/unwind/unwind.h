/*
 * Turns registers and a copy of the stack into frames. It knows no symbols, and stops where it
 * cannot be sure of the caller. One cache serves any number of processes, on one thread.
 */
#pragma once

#include "model/native_frame.h"
#include "unwind/outer/memory.h"
#include "unwind/rule.h"

struct unwind_input {
    const struct arch *arch;
    struct registers registers; /* at least the pc and SP */
    /* A second copy lets a handler on an alternate signal stack lead back to the first stack. */
    struct stack_copy stacks[2];
    const struct outer_memory *outer; /* may be NULL */
    bool is_32_bit;                   /* the program is, while `arch` and `registers` are not */
    code_finder *find_code;           /* such as address_space_find_code */
    void *context;
    bool pc_is_return_address; /* for starting again past a gap; SP may then be too low */
    /* Also follow those that are not proved to be their frames' own. CPython's JIT forbids it. */
    bool follows_frame_pointers;
    /*
     * Whether JIT code is a trampoline: it aligns the stack, makes one call and returns. Its frame
     * is then left out, unless it is the leaf, which has no `callee`. May be NULL.
     */
    bool (*is_trampoline)(void *context, const struct native_frame *callee, uint64_t caller);
    void *trampoline_context;
    /* The JIT code at `pc`, as far as it can still be read. May be NULL. */
    struct cursor (*read_jit_code)(void *context, uint64_t pc);
    void *jit_context;
};

enum unwind_end {
    UNWIND_ROOT,        /* the stack is whole */
    UNWIND_STACK_ENDED, /* the copy is too short */
    UNWIND_NO_RULE,     /* the last frame is JIT code, or in a missing file, or beyond analysis */
    UNWIND_BAD_FRAME,   /* the rule led to something that cannot be a caller */
};

/* Appends frames, leaf first: at least the one of `input`. Frame tables must outlive `cache`. */
enum unwind_end unwind(struct rule_cache *cache, const struct unwind_input *input,
                       native_frame_vec *frames);
/*
 * The kernel's chain of frame pointers skips the caller of a function that has made no link. This
 * returns that caller's address from the link register, or else 0. It needs no SP and no stack.
 */
uint64_t unwind_skipped_caller(struct rule_cache *cache, const struct unwind_input *input);
