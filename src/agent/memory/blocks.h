/* The sampled blocks of this process, by address. All is safe in a signal handler. */
#pragma once

#include <stdatomic.h>

#include "agent/memory/sampling.h"

#define BLOCK_BUCKETS (1U << 16)

/* How many blocks each bucket holds. Nearly every free needs to read nothing else. */
extern _Atomic uint8_t bucket_counts[BLOCK_BUCKETS];

/*
 * The process whose `with` block has set the hooks, and takes them out. Without the GIL, another
 * thread that did so could still be at it when the next block sets them.
 */
extern _Atomic int32_t block_owner;

/* Neighbours share a cache line here too. */
static inline uint32_t bucket_of(const void *block)
{
    uint64_t address = (uint64_t)block;
    return ((address >> 4) + (address >> 20) * 40503) % BLOCK_BUCKETS;
}

static inline bool block_may_be_sampled(const void *block)
{
    return UNLIKELY(atomic_load_explicit(&bucket_counts[bucket_of(block)], memory_order_relaxed));
}

/* After sampling_take, with the result of the allocation, which may be NULL. Returns that.
 * `caller` is NULL for Python's allocators. */
void *block_add(void *block, size_t size, const void *caller);
/* Before the allocator gets it back, since another thread may be given the same address at once. */
void block_release(const void *block);

static inline void *block_count(void *block, size_t size, const void *caller)
{
    return sampling_is_due(size) && sampling_take(size) ? block_add(block, size, caller) : block;
}

/* Around a realloc: the first gives the old block's cell, or NO_CELL, for the second. */
uint32_t block_detach(const void *block);
void block_settle(const void *block, uint32_t cell, bool is_freed);

/* At the start. The child of a fork then starts with none: what it inherits is its parent's. */
void blocks_prepare(void);
/* While no block is being added. */
void blocks_forget(void);
/* For a table that starts and ends on a page. */
void wipe_on_fork(void *start, size_t size);
