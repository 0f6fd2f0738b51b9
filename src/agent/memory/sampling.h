/*
 * Chooses which allocations to sample. Points fall among a thread's bytes at random, `memory_rate`
 * apart on average, and a block with a point in it is sampled. One of that size or more always is.
 *
 * Allocators are built on each other, and only the outermost counts a block. The points have no
 * memory, so the inner ones may use them up and drop them without any bias.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

#define NO_CELL UINT32_MAX

struct allocating_thread {
    /* The bytes up to the next point. The first part is below the rate, to catch a large block. */
    uint64_t bytes_left, further_bytes;
    uint64_t random;
    uint32_t python_depth; /* of calls to Python's allocators */
};

extern __thread struct allocating_thread allocating __attribute__((tls_model("initial-exec")));
/* The code of a library that replaces malloc. Its own calls are for blocks that have been counted.
 */
extern uint64_t allocator_start, allocator_end;

/* If it is true, the thread must call sampling_take next. */
static inline bool sampling_is_due(size_t size)
{
    return UNLIKELY(__builtin_sub_overflow(allocating.bytes_left, size, &allocating.bytes_left));
}

/* After sampling_is_due. Moves on to the next point, and says whether the block is sampled. */
bool sampling_take(size_t size);
/* False for a call from one allocator to another. */
bool sampling_is_outermost(const void *caller);
/* Sends the stack. Returns the block's cell on the board, or NO_CELL. Of a mapping with an
 * `arena_start`, only what has been touched counts. */
uint32_t sampling_announce(size_t size, uint64_t arena_start);
/* For when a mapping loses this much at this address. */
void sampling_trim_arena(uint32_t cell, uint64_t start, size_t size);
/* For an arena that is about to go, and may have grown since the recorder last looked. */
void sampling_note_touched(uint32_t cell, uint64_t bytes);
/* A block is given back whole, or a mapping in parts. */
void sampling_release(uint32_t cell);
void sampling_shrink(uint32_t cell, size_t size);
/* Takes back a sample for which the process has no room in its own tables. */
void sampling_leave_out(uint32_t cell, size_t size);

/* Attaches the board. False if memory is not being recorded. */
bool sampling_prepare(void);
void sampling_vacate_board(void);
/* Once the board is vacated: a thread that lacked a CPU may still be sending its last sample. */
void sampling_wait_for_samples(void);
/* At the start and after a fork, once the process has its identity. */
void sampling_begin_process(void);
void sampling_after_fork(void);
/* Tells the recorder that the process is there. */
void sampling_show_life(void);
/* Tells the user what cannot be seen. The parts are joined. */
void sampling_note_gap(const char *subject, const char *predicate, const char *consequence);
/* Tells a recorder that has attached to this process. */
void sampling_note_hooks_set(void);
