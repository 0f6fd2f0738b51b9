/* The binary that a compiler profile is for, and its place in the recordings. */
#pragma once

#include "pgo/traces.h"

#define OUTSIDE_TARGET UINT64_C(0)
#define LINE_TABLE_FLAGS "gcc -g or clang -gline-tables-only -fpseudo-probe-for-profiling"

/* Zero it, and then open or choose. */
struct target {
    const char *path;
    struct binary *binary;
    const struct elf_file *file;
    struct debug_info *debug_info;      /* set by target_need_lines */
    const struct symbol_table *symbols; /* likewise */
    uint64_t samples, samples_of_other_builds;

    VEC(bool) is_tag;
    VEC(const struct elf_section *) code_sections;
    struct binary_store *own_store;
};

void target_deinit(struct target *target);
struct error *target_open(struct target *target, const char *path) MUST_CHECK;
/* Opens the program with the most samples, or failing that the library. */
struct error *target_choose(struct target *target, const struct traces *traces) MUST_CHECK;
/* Finds the recorded binaries that are the target: by build id, or without one by name. */
struct error *target_match(struct target *target, const struct traces *traces) MUST_CHECK;
/* `debug_path` names a separate debug file. With NULL, the usual places are searched. */
struct error *target_need_lines(struct target *target, const char *debug_path) MUST_CHECK;

/* The target's own address, or OUTSIDE_TARGET. Linker stubs count as outside. */
uint64_t target_address(const struct target *target, uint64_t spot);
/* The page where its code starts, which llvm-profgen counts from. */
uint64_t target_code_base(const struct target *target);
struct error *target_mismatch(const struct target *target, const char *evidence) MAKES_ERROR;
