/* Stands in for the malloc family, and for what jemalloc, tcmalloc and mimalloc add to it. */
#include <errno.h>

#include "agent/common/libc.h"
#include "agent/memory/blocks.h"
#include "agent/memory/hooks.h"

/* Arguments that a function does not have are passed on all the same, which does no harm. */
typedef void *allocator(size_t size, size_t second, size_t third);
typedef void *reallocator(void *block, size_t size, size_t third);
typedef void deallocator(void *block, size_t second, size_t third);

static void *first_malloc(size_t size);
static void first_free(void *block);

static struct {
    void *(*malloc)(size_t size);
    void (*free)(void *block);
    void *(*calloc)(size_t count, size_t size);
    reallocator *realloc, *reallocarray;
    int (*posix_memalign)(void **block, size_t alignment, size_t size);
    void *(*aligned_alloc)(size_t alignment, size_t size);
    void *(*memalign)(size_t alignment, size_t size);
    void *(*valloc)(size_t size);
    void *(*pvalloc)(size_t size);
} real = {.malloc = first_malloc, .free = first_free};

/* The loader allocates before any constructor has run. Its dlsym copes with a failure. */
#define REAL(function, ...) (real.function || hooks_find_real() ? real.function(__VA_ARGS__) : NULL)

static void *first_malloc(size_t size)
{
    return hooks_find_real() ? real.malloc(size) : NULL;
}

static void first_free(void *block)
{
    if (hooks_find_real())
        real.free(block);
}

static __attribute__((noinline)) void *sample_malloc(size_t size, const void *caller)
{
    return sampling_take(size) ? block_add(real.malloc(size), size, caller) : real.malloc(size);
}

static void *hook_malloc(size_t size)
{
    return sampling_is_due(size) ? sample_malloc(size, CALLER) : real.malloc(size);
}

static __attribute__((noinline)) void release_and_free(void *block)
{
    block_release(block);
    real.free(block);
}

static void hook_free(void *block)
{
    if (block_may_be_sampled(block))
        release_and_free(block);
    else
        real.free(block);
}

/* musl builds these on malloc and aligned_alloc, whose hooks have counted the block already. */
static void *count_unless_nested(void *block, size_t size, const void *caller)
{
    return libc_is_musl() && !allocator_end ? block : block_count(block, size, caller);
}

static void *hook_calloc(size_t count, size_t size)
{
    return count_unless_nested(REAL(calloc, count, size), count * size, CALLER);
}

static inline void *reallocate(reallocator *function, void *block, size_t size, size_t third,
                               const void *caller)
{
    uint32_t cell = block_may_be_sampled(block) ? block_detach(block) : NO_CELL;
    void *moved = function(block, size, third);
    if (cell != NO_CELL)
        block_settle(block, cell, moved || !size);
    return block_count(moved, size, caller);
}

static void *hook_realloc(void *block, size_t size)
{
    return real.realloc || hooks_find_real() ? reallocate(real.realloc, block, size, 0, CALLER)
                                             : NULL;
}

/* glibc's own calls realloc, but mimalloc's does not. */
static void *hook_reallocarray(void *block, size_t count, size_t size)
{
    if (__builtin_mul_overflow(count, size, &size))
        size = SIZE_MAX;
    return real.realloc || hooks_find_real() ? reallocate(real.realloc, block, size, 0, CALLER)
                                             : NULL;
}

static int hook_posix_memalign(void **block, size_t alignment, size_t size)
{
    int failure = real.posix_memalign || hooks_find_real()
                      ? real.posix_memalign(block, alignment, size)
                      : ENOMEM;
    count_unless_nested(failure ? NULL : *block, size, CALLER);
    return failure;
}

static void *hook_aligned_alloc(size_t alignment, size_t size)
{
    return block_count(REAL(aligned_alloc, alignment, size), size, CALLER);
}

static void *hook_memalign(size_t alignment, size_t size)
{
    return block_count(REAL(memalign, alignment, size), size, CALLER);
}

static void *hook_valloc(size_t size)
{
    return block_count(REAL(valloc, size), size, CALLER);
}

static void *hook_pvalloc(size_t size)
{
    return block_count(REAL(pvalloc, size), size, CALLER);
}

// clang-format off
#define MALLOC_FAMILY(X) \
    X(free) X(realloc) X(reallocarray) X(calloc) X(posix_memalign) X(aligned_alloc) \
    X(memalign) X(valloc) X(pvalloc) X(malloc)
// clang-format on
#define EXPORT(name) EXPORT_AS(name, hook_##name);
#define LIST(name) HOOK(#name, hook_##name, real.name),

MALLOC_FAMILY(EXPORT)

/* Those that free come first, so that in a running process no sampled block is freed unseen. */
static const struct hook family[] = {MALLOC_FAMILY(LIST)};
const struct hook_list malloc_hooks = {.items = family, .count = COUNT_OF(family)};

/* Two names may share a function, and from 1.2.4 musl lacks one of them, mmap64. */
static void find_next(const struct hook_list *hooks)
{
    for (const struct hook *hook = hooks->items; hook < hooks->items + hooks->count; hook++)
        *hook->real = libc_next_function(hook->name) ?: *hook->real;
}

bool hooks_find_real(void)
{
    static atomic_bool is_searching;
    if (atomic_exchange(&is_searching, true))
        return false;
    find_next(&mapping_hooks);
    find_next(&malloc_hooks);
    is_searching = false;
    return true;
}

// clang-format off
#define DEALLOCATORS(X) \
    X(_ZdlPv) X(_ZdlPvm) X(_ZdlPvRKSt9nothrow_t) X(_ZdlPvSt11align_val_t) \
    X(_ZdlPvmSt11align_val_t) X(_ZdlPvSt11align_val_tRKSt9nothrow_t) X(_ZdaPv) X(_ZdaPvm) \
    X(_ZdaPvRKSt9nothrow_t) X(_ZdaPvSt11align_val_t) X(_ZdaPvmSt11align_val_t) \
    X(_ZdaPvSt11align_val_tRKSt9nothrow_t) X(free_sized) X(free_aligned_sized) X(cfree) \
    X(dallocx) X(sdallocx) X(tc_free) X(tc_free_sized) X(mi_free) X(mi_free_size) \
    X(mi_free_aligned) X(mi_free_size_aligned)
#define REALLOCATORS(X) \
    X(rallocx) X(tc_realloc) X(mi_realloc) X(mi_realloc_aligned)
#define ALLOCATORS(X) \
    X(_Znwm) X(_ZnwmRKSt9nothrow_t) X(_ZnwmSt11align_val_t) \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t) X(_Znam) X(_ZnamRKSt9nothrow_t) \
    X(_ZnamSt11align_val_t) X(_ZnamSt11align_val_tRKSt9nothrow_t) X(mallocx) X(tc_malloc) \
    X(mi_malloc) X(mi_zalloc) X(mi_malloc_aligned) X(mi_zalloc_aligned)
// clang-format on

#define DEALLOCATOR(name)                                                                          \
    static deallocator *real_##name;                                                               \
    static void hook_##name(void *block, size_t second, size_t third)                              \
    {                                                                                              \
        if (block_may_be_sampled(block))                                                           \
            block_release(block);                                                                  \
        real_##name(block, second, third);                                                         \
    }
#define REALLOCATOR(name)                                                                          \
    static reallocator *real_##name;                                                               \
    static void *hook_##name(void *block, size_t size, size_t third)                               \
    {                                                                                              \
        return reallocate(real_##name, block, size, third, CALLER);                                \
    }
#define ALLOCATOR(name)                                                                            \
    static allocator *real_##name;                                                                 \
    static void *hook_##name(size_t size, size_t second, size_t third)                             \
    {                                                                                              \
        return block_count(real_##name(size, second, third), size, CALLER);                        \
    }
#define LIST_OTHER(name) HOOK(#name, hook_##name, real_##name),

DEALLOCATORS(DEALLOCATOR)
REALLOCATORS(REALLOCATOR)
ALLOCATORS(ALLOCATOR)

static const struct hook others[] = {DEALLOCATORS(LIST_OTHER) REALLOCATORS(LIST_OTHER)
                                         ALLOCATORS(LIST_OTHER)};
const struct hook_list replacement_hooks = {.items = others, .count = COUNT_OF(others)};
