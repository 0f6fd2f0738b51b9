#include "agent/memory/blocks.h"

#include <sys/mman.h>

#include "agent/common/process.h"
#include "agent/memory/block_board.h"
#include "agent/memory/start.h"

#define NODE_IS_CLAIMED 1

/* A node stays in its bucket for good, so a list can be walked without a lock. */
struct block_node {
    _Atomic uint64_t address; /* 0 while it is vacant */
    uint32_t cell, next;
};

_Alignas(HOST_LARGEST_PAGE_SIZE) _Atomic uint8_t bucket_counts[BLOCK_BUCKETS];
static struct {
    _Alignas(HOST_LARGEST_PAGE_SIZE) _Atomic uint64_t node_count;
    _Atomic uint32_t heads[BLOCK_BUCKETS];
    struct block_node nodes[2 * BOARD_CELLS]; /* from 1 */
} table;

_Atomic int32_t block_owner;

void wipe_on_fork(void *start, size_t size)
{
    KERNEL(SYS_madvise, start, size, MADV_WIPEONFORK);
    KERNEL(SYS_madvise, start, size, MADV_NOHUGEPAGE);
}

void blocks_prepare(void)
{
    wipe_on_fork((void *)bucket_counts, sizeof bucket_counts);
    wipe_on_fork(&table, sizeof table);
}

void blocks_forget(void)
{
    for (size_t bucket = 0; bucket < BLOCK_BUCKETS; bucket++) {
        atomic_store_explicit(&bucket_counts[bucket], 0, memory_order_relaxed);
        atomic_store_explicit(&table.heads[bucket], 0, memory_order_relaxed);
    }
    table.node_count = 0;
}

/* A count that reaches its limit stays there. */
static void change_count(uint32_t bucket, int change)
{
    uint8_t count = bucket_counts[bucket];
    while (count != UINT8_MAX &&
           !atomic_compare_exchange_weak(&bucket_counts[bucket], &count, count + change))
        continue;
}

static struct block_node *claim_node(uint32_t bucket)
{
    for (uint32_t at = table.heads[bucket]; at; at = table.nodes[at].next)
        if (atomic_compare_exchange_strong(&table.nodes[at].address, &(uint64_t){0},
                                           NODE_IS_CLAIMED))
            return &table.nodes[at];
    uint64_t index = ++table.node_count;
    if (index >= COUNT_OF(table.nodes))
        return NULL;
    struct block_node *node = &table.nodes[index];
    node->address = NODE_IS_CLAIMED;
    node->next = table.heads[bucket];
    while (!atomic_compare_exchange_weak(&table.heads[bucket], &node->next, index))
        continue;
    return node;
}

static void insert(const void *block, uint32_t cell, size_t size)
{
    struct block_node *node = cell == NO_CELL ? NULL : claim_node(bucket_of(block));
    if (!node) {
        sampling_leave_out(cell, size);
        return;
    }
    node->cell = cell;
    change_count(bucket_of(block), 1);
    node->address = (uint64_t)block;
}

uint32_t block_detach(const void *block)
{
    if (!block || !block_may_be_sampled(block))
        return NO_CELL;
    for (uint32_t at = table.heads[bucket_of(block)]; at; at = table.nodes[at].next) {
        struct block_node *node = &table.nodes[at];
        if (node->address != (uint64_t)block)
            continue;
        uint32_t cell = node->cell;
        node->address = 0;
        change_count(bucket_of(block), -1);
        return cell;
    }
    return NO_CELL;
}

void block_settle(const void *block, uint32_t cell, bool is_freed)
{
    if (is_freed)
        sampling_release(cell);
    else
        insert(block, cell, 0);
}

void block_release(const void *block)
{
    sampling_release(block_detach(block));
}

void *block_add(void *block, size_t size, const void *caller)
{
    if (!block || !sampling_is_outermost(caller))
        return block;
    if (AGENT_IS_ATTACHED && !caller && !process_has_recorder() &&
        block_owner != KERNEL(SYS_getpid))
        memory_leave();
    /* One that is still at this address was freed in some way that has no hook. */
    block_release(block);
    insert(block, sampling_announce(size, 0), size);
    return block;
}
