/*
 * Writes one perf.data after another, each complete by itself. A thread's name, a mapping and a
 * function's name are written when a sample first needs them, so each file holds only its own.
 */
#pragma once

#include "python/imports.h"
#include "record/main_runs.h"
#include "record/tasks.h"
#include "record/write/jit_names.h"
#include "record/write/kernel_code.h"
#include "record/write/perf_symbols.h"

/* A place whose function is to be named. In the kernel that waits: see kernel_code.h. */
struct unnamed_place {
    struct binary *binary; /* NULL in the kernel */
    uint64_t offset;
};

/* Set the first members and zero the rest. */
struct segment_writer {
    struct task_table *tasks;
    struct kernel_code *kernel;

    uint64_t number; /* of the segment, from 1 */
    struct perfdata_writer file;
    struct perf_symbols perf_symbols;
    struct map binary_numbers, python_numbers; /* a binary's is 1 more than in the file */
    struct map import_names;                   /* by the id of a Python file's path */
    struct python_imports imports;
    struct map functions, kernel_addresses; /* sets */
    struct main_runs main_runs;
    VEC(struct unnamed_place) unnamed;
    struct map jit_names;         /* by the index of a binary */
    struct jit_totals jit_totals; /* of all segments */
    struct {
        struct jit_names *names; /* NULL if it has none */
        uint64_t address;
    } innermost_jit; /* of the sample that is being written */
    u64_vec chain;
    u64_vec periods; /* the sum for each event */
};

/* Takes over `file`, which is set up but has not begun. */
void segment_writer_begin(struct segment_writer *writer, struct perfdata_writer file);
/* Writes what JIT compilers have told since the last call. A perf map is dated by these calls. */
void segment_writer_follow_jit(struct segment_writer *writer);
void segment_writer_end_round(struct segment_writer *writer);
void segment_writer_finish(struct segment_writer *writer);
/* Frees what belongs to the segment. Another may then begin. */
void segment_writer_clear(struct segment_writer *writer);

/* Takes the user's side from `frames`, and not from the sample. */
void segment_write_sample(struct segment_writer *writer, struct traced_thread *thread,
                          const struct raw_sample *sample, const mixed_frame_vec *frames);
/* The same, but writes only the names and mappings. The chain lasts until the next call. */
struct written_sample segment_prepare_sample(struct segment_writer *writer,
                                             struct traced_thread *thread,
                                             const struct raw_sample *sample,
                                             const mixed_frame_vec *frames);
/* `thread` is NULL for one that has ended and has no id any more. */
void segment_write_switch(struct segment_writer *writer, struct traced_thread *thread,
                          const struct written_switch *change);
void segment_write_stall(struct segment_writer *writer, const struct traced_thread *thread,
                         struct stall_times times, const mixed_frame_vec *frames);
