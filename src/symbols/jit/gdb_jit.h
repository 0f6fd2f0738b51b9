/*
 * GDB's JIT interface: a list in the process's memory of ELF objects, which hold the names and the
 * unwind tables of its JIT code. LLVM, and so numba, fills it without being asked.
 */
#pragma once

#include "base/buffer.h"
#include "base/containers/map.h"
#include "model/jit_code.h"
#include "object/dwarf/frame_table.h"
#include "target/memory.h"

#define GDB_JIT_DESCRIPTOR "__jit_debug_descriptor"

/* The head of one list, as it was last read. A process has one for each copy of LLVM. */
struct gdb_jit_list {
    uint64_t address;
    uint64_t descriptor[3];
};

/* Add the lists, with only their addresses set, and zero the rest. */
struct gdb_jit {
    VEC(struct gdb_jit_list) lists;

    VEC(struct gdb_jit_object *) objects; /* in the order in which they were made */
    VEC(struct gdb_jit_object *) retired; /* an unwinder may still refer to their tables */
    VEC(struct gdb_jit_text) texts;       /* by address */
    size_t bytes;                         /* of both kinds */
    uint64_t last_retirement;             /* its time */
};

void gdb_jit_deinit(struct gdb_jit *jit);
/* What has changed is dated `time`. `sink` gets nameless code for the memory that was given up. */
void gdb_jit_update(struct gdb_jit *jit, const struct target_memory *memory, uint64_t time,
                    jit_code_sink *sink, void *context);
void gdb_jit_free_retired(struct gdb_jit *jit);
/* Narrows `code` to an object's, or else to the stretch around `address` that has none. */
bool gdb_jit_find_code(const struct gdb_jit *jit, uint64_t address, struct loaded_code *code);
/* Passes on the function at `address`, if there is one. */
void gdb_jit_find_function(const struct gdb_jit *jit, uint64_t address, jit_code_sink *sink,
                           void *context);
