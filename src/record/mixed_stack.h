/* Turns what was captured of a thread into one stack of native and Python frames. */
#pragma once

#include "arch/host.h"
#include "python/merge.h"
#include "symbols/address_space.h"
#include "unwind/unwind.h"

/* A thread's side in user mode, at one moment. */
struct user_state {
    struct registers registers;
    struct stack_copy stacks[2]; /* the second for a handler on an alternate stack */
    struct cursor outer;         /* as in unwind/outer/capture.h; may be empty */
    const uint64_t *chain;       /* or the return addresses that the kernel found */
    size_t chain_length;
    struct python_frames python;
    bool has_python; /* the walker ran, though it may have found no frames */
};

/* The instructions at which a sample found JIT code. */
struct jit_excerpt {
    uint64_t key; /* of the process and the address */
    uint8_t size, bytes[55];
};

/* Zero it. */
struct stack_mixer {
    struct rule_cache rules;
    struct python_codes codes;
    native_frame_vec native;
    uint64_t foreign_stacks; /* of 32-bit programs that this processor's unwinder cannot read */
    struct outer_memory outer;
    struct jit_excerpt *excerpts; /* for the samples that outlast their process */
};

void stack_mixer_deinit(struct stack_mixer *mixer);
/* Appends frames, leaf first. `python` is NULL for a process without an interpreter. */
void stack_mixer_build(struct stack_mixer *mixer, pid_t pid, struct address_space *space,
                       struct python_process *python, const struct user_state *state,
                       mixed_frame_vec *frames);
/* The path of the main script, if the stack starts in its body; else NULL. */
const char *mixed_stack_script(const struct python_codes *codes, const mixed_frame_vec *frames);
