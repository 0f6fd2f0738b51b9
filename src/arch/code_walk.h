/* Reads a file's code instruction by instruction. */
#pragma once

#include "arch/arch.h"

struct code_walk {
    const struct arch *arch;
    struct cursor code;
    uint64_t address, next, end;
    struct instruction instruction; /* the one at `address` */
};

/* Over the instructions that start before `end`. `arch_of` must know the file's machine. */
struct code_walk code_walk_over(const struct elf_file *file, uint64_t start, uint64_t end);
/* Bytes that are no instruction pass as one of the least length. */
bool code_walk_step(struct code_walk *walk);

/* The instructions from `first` to `last`, both included; 0 if control cannot fall through them. */
uint64_t code_run_length(const struct elf_file *file, uint64_t first, uint64_t last);
/* Whether the instruction at `from` is a branch that can lead to `to`. */
bool code_can_branch(const struct elf_file *file, uint64_t from, uint64_t to, bool *is_return);
/* Whether control runs straight from the file's entry point to `address`. */
bool code_is_entry_point(const struct arch *arch, const struct elf_file *file, uint64_t address);
/* Where the function at `start` ends, as far as its jumps show; at `limit` at the latest. */
uint64_t code_find_end(const struct elf_file *file, uint64_t start, uint64_t limit);
/* `find_frame_edge`, for at most `size` bytes of a file's code. */
bool code_find_frame_edge(const struct arch *arch, const struct elf_file *file, uint64_t address,
                          size_t size, struct frame_edge *edge);
