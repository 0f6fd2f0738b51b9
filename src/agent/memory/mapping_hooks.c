/* Stands in for mmap and its kin. An anonymous mapping is a block that can come and go in parts. */
#include <stdarg.h>
#include <sys/mman.h>

#include "agent/common/process.h"
#include "agent/memory/blocks.h"
#include "agent/memory/hooks.h"
#include "arch/agent.h"

/*
 * An arena may never be used in full, and its pages may be given back without munmap. Allocators
 * map theirs with MAP_NORESERVE, from jemalloc's 2 MB up. OpenBLAS's buffers are only large.
 */
#define SMALLEST_SPARSE_ARENA (2U << 20)
#define SMALLEST_ARENA (32U << 20)
/* A count stops after so many bytes in a row that are untouched. */
#define LONGEST_GAP (UINT64_C(4) << 30)

enum mapping_kind {
    MAPPING_PRIVATE,
    MAPPING_SPARSE,
    MAPPING_SHARED,   /* never an arena, since other processes touch it too */
    MAPPING_RESERVED, /* no access yet */
};

struct mapped_piece {
    uint64_t start, end;
    uint64_t serial; /* tells it from a later mapping at the same address */
    uint32_t cell;
    uint8_t kind;
    bool is_arena;
};

/* Those that are not sampled are here too, since mremap may make them large. */
static struct {
    _Alignas(HOST_LARGEST_PAGE_SIZE) atomic_bool is_locked;
    _Atomic uint64_t next_serial;
    _Atomic size_t count;
    atomic_bool has_had_arena;
    struct mapped_piece items[1 << 16];
} pieces;

static __typeof__(mmap) *real_mmap;
static __typeof__(munmap) *real_munmap;
static __typeof__(mprotect) *real_mprotect;
static __typeof__(mremap) *real_mremap;

void mappings_prepare_tracking(void)
{
    wipe_on_fork(&pieces, sizeof pieces);
}

/* Returns the signal mask. */
static uint64_t lock(void)
{
    uint64_t mask = machine_set_signal_mask(UINT64_MAX);
    while (atomic_exchange(&pieces.is_locked, true))
        KERNEL(SYS_nanosleep, &(struct timespec){.tv_nsec = 1000});
    return mask;
}

static void unlock(uint64_t mask)
{
    pieces.is_locked = false;
    machine_set_signal_mask(mask);
}

void mappings_forget_pieces(void)
{
    uint64_t mask = lock();
    pieces.count = 0;
    unlock(mask);
}

static void push(struct mapped_piece piece)
{
    if (pieces.count < COUNT_OF(pieces.items))
        pieces.items[pieces.count++] = piece;
    else
        sampling_leave_out(piece.cell, piece.end - piece.start);
}

/* Takes the overlap out of the piece at that index. Returns the overlap. */
static struct mapped_piece cut(size_t at, uint64_t start, uint64_t end)
{
    struct mapped_piece lower = pieces.items[at];
    struct mapped_piece upper = lower;
    struct mapped_piece overlap = lower;
    pieces.items[at] = pieces.items[--pieces.count];
    lower.end = overlap.start = MAX(overlap.start, start);
    upper.start = overlap.end = MIN(overlap.end, end);
    sampling_trim_arena(overlap.cell, overlap.start, overlap.end - overlap.start);
    sampling_shrink(overlap.cell, overlap.end - overlap.start);
    if (lower.start < lower.end)
        push(lower);
    if (upper.start < upper.end)
        push(upper);
    return overlap;
}

static uint64_t end_of(const void *address, size_t size)
{
    return (uint64_t)address + ROUND_UP(size, (size_t)MACHINE_PAGE_SIZE);
}

static bool overlaps(const struct mapped_piece *piece, const void *address, size_t size)
{
    return piece->end > (uint64_t)address && piece->start < end_of(address, size);
}

/* Returns one of the parts that it has removed, or zeroes. */
static struct mapped_piece remove_range(const void *address, size_t size, uint64_t before_serial)
{
    struct mapped_piece removed = {0};
    if (!pieces.count)
        return removed;
    uint64_t mask = lock();
    for (size_t at = pieces.count; at--;)
        if (overlaps(&pieces.items[at], address, size) && pieces.items[at].serial < before_serial)
            removed = cut(at, (uint64_t)address, end_of(address, size));
    unlock(mask);
    return removed;
}

/* Removes and returns the first part of the range that is only reserved, or zeroes. */
static struct mapped_piece take_reserved(const void *address, size_t size)
{
    struct mapped_piece taken = {0};
    uint64_t mask = lock();
    for (size_t at = 0; at < pieces.count && !taken.end; at++)
        if (pieces.items[at].kind == MAPPING_RESERVED && overlaps(&pieces.items[at], address, size))
            taken = cut(at, (uint64_t)address, end_of(address, size));
    unlock(mask);
    return taken;
}

/* With the lock. */
static uint64_t count_touched(const struct mapped_piece *piece)
{
    static uint8_t pages[4096];
    uint64_t bytes = 0;
    for (uint64_t at = piece->start, last = at; at < piece->end && at - last < LONGEST_GAP;) {
        uint64_t size = MIN(piece->end - at, sizeof pages * MACHINE_PAGE_SIZE);
        if (KERNEL(SYS_mincore, at, size, pages) != 0)
            break;
        uint64_t touched = 0;
        for (size_t i = 0; i < size / MACHINE_PAGE_SIZE; i++)
            touched += pages[i] & 1;
        bytes += touched * MACHINE_PAGE_SIZE;
        at += size;
        last = touched ? at : last;
    }
    return bytes;
}

void mappings_count_arenas(const void *address, size_t size)
{
    if (!pieces.has_had_arena || size < SMALLEST_SPARSE_ARENA || has_own_seccomp_filter())
        return;
    uint64_t mask = lock();
    for (const struct mapped_piece *at = pieces.items; at < pieces.items + pieces.count; at++)
        if (at->is_arena && at->start >= (uint64_t)address && at->end <= end_of(address, size))
            sampling_note_touched(at->cell, count_touched(at));
    unlock(mask);
}

/* Only one that is sure to be sampled, since its touched pages have no weight. */
static bool is_arena(enum mapping_kind kind, size_t size)
{
    return kind != MAPPING_SHARED && size >= process.settings.memory_rate &&
           size >= (kind == MAPPING_SPARSE ? SMALLEST_SPARSE_ARENA : SMALLEST_ARENA);
}

static void add_range(const void *address, size_t size, enum mapping_kind kind, const void *caller)
{
    if (!sampling_is_outermost(caller))
        return;
    struct mapped_piece piece = {
        .start = (uint64_t)address, .end = end_of(address, size), .cell = NO_CELL, .kind = kind};
    size = piece.end - piece.start;
    if (kind != MAPPING_RESERVED && sampling_is_due(size) && sampling_take(size))
        piece.cell = sampling_announce(size, is_arena(kind, size) ? piece.start : 0);
    piece.is_arena = piece.cell != NO_CELL && is_arena(kind, size);
    uint64_t mask = lock();
    pieces.has_had_arena |= piece.is_arena;
    piece.serial = pieces.next_serial++;
    push(piece);
    unlock(mask);
}

static int hook_mprotect(void *address, size_t size, int protection)
{
    if (!real_mprotect)
        hooks_find_real();
    int result = real_mprotect(address, size, protection);
    for (struct mapped_piece part; result == 0 && protection != PROT_NONE && pieces.count &&
                                   (part = take_reserved(address, size)).end;)
        add_range((void *)part.start, part.end - part.start, MAPPING_PRIVATE, CALLER);
    return result;
}

static void *hook_mmap(void *place, size_t size, int protection, int flags, int fd, off_t offset)
{
    if (!real_mmap)
        hooks_find_real();
    void *address = real_mmap(place, size, protection, flags, fd, offset);
    if (address == MAP_FAILED)
        return address;
    if (flags & MAP_FIXED)
        remove_range(address, size, UINT64_MAX);
    enum mapping_kind kind = flags & MAP_NORESERVE ? MAPPING_SPARSE : MAPPING_PRIVATE;
    if (flags & MAP_SHARED)
        kind = MAPPING_SHARED;
    if (flags & MAP_ANONYMOUS)
        add_range(address, size, protection == PROT_NONE ? MAPPING_RESERVED : kind, CALLER);
    return address;
}

static int hook_munmap(void *address, size_t size)
{
    if (!real_munmap)
        hooks_find_real();
    uint64_t serial = pieces.next_serial;
    mappings_count_arenas(address, size);
    int result = real_munmap(address, size);
    if (result == 0)
        remove_range(address, size, serial);
    return result;
}

static void *hook_mremap(void *address, size_t old_size, size_t size, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *place = va_arg(rest, void *);
    va_end(rest);
    if (!real_mremap)
        hooks_find_real();
    uint64_t serial = pieces.next_serial;
    mappings_count_arenas(address, old_size);
    void *moved = real_mremap(address, old_size, size, flags, place);
    if (moved == MAP_FAILED)
        return moved;
    struct mapped_piece old = remove_range(address, old_size, serial);
    remove_range(moved, size, UINT64_MAX);
    if (old.end)
        add_range(moved, size, old.kind, CALLER);
    return moved;
}

EXPORT_AS(mmap, hook_mmap);
EXPORT_AS(mmap64, hook_mmap);
EXPORT_AS(munmap, hook_munmap);
EXPORT_AS(mprotect, hook_mprotect);
EXPORT_AS(mremap, hook_mremap);

static const struct hook hooks[] = {
    HOOK("munmap", hook_munmap, real_munmap),       HOOK("mremap", hook_mremap, real_mremap),
    HOOK("mprotect", hook_mprotect, real_mprotect), HOOK("mmap", hook_mmap, real_mmap),
    HOOK("mmap64", hook_mmap, real_mmap),
};
const struct hook_list mapping_hooks = {.items = hooks, .count = COUNT_OF(hooks)};
