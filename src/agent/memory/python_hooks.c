#include "agent/memory/python_hooks.h"

#include "agent/common/exports.h"
#include "agent/memory/blocks.h"

enum { DOMAIN_RAW, DOMAIN_MEM, DOMAIN_OBJECT, DOMAINS };
enum { PYMALLOC_LARGEST_SIZE = 512 };

/* PyMemAllocatorEx */
struct python_allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block);
};

/* PyObjectArenaAllocator */
struct arena_allocator {
    void *context;
    void *(*allocate)(void *context, size_t size);
    void (*free)(void *context, void *arena, size_t size);
};

static struct {
    const struct link_map *object;
    void (*get_allocator)(int domain, struct python_allocator *allocator);
    void (*set_allocator)(int domain, const struct python_allocator *allocator);
    void (*get_arenas)(struct arena_allocator *allocator);
    void (*set_arenas)(const struct arena_allocator *allocator);
    int (*is_finalizing)(void);
    void *(*main_interpreter)(void);
    bool is_free_threaded;
} python;

/*
 * PYTHONMALLOC replaces the hooks, so they may be set again. But a host may have wrapped them,
 * which looks the same. So the second time has hooks of its own, in the slots after the domains'.
 */
static struct python_allocator real[2 * DOMAINS];
static bool is_set_again;
static struct arena_allocator real_arenas;
/* pymalloc serves these from its arenas, and calls no other allocator. 0 until it shows itself. */
static size_t largest_pooled_size;
static atomic_bool is_hooked;
/* A host may replace the hooks before the interpreter starts. */
static atomic_bool was_called = AGENT_IS_ATTACHED;

static __attribute__((noinline)) void *counted_malloc(void *context, size_t size, int slot)
{
    if (UNLIKELY(!was_called) && slot % DOMAINS == DOMAIN_OBJECT)
        was_called = true;
    allocating.python_depth++;
    void *block = real[slot].malloc(context, size);
    allocating.python_depth--;
    return block_count(block, size, NULL);
}

/* Nearly every call is for a small object that is not sampled, and ends in a jump. */
static inline void *hook_malloc(void *context, size_t size, int slot)
{
    if (UNLIKELY(slot == DOMAIN_RAW || size - 1 >= largest_pooled_size ||
                 size > allocating.bytes_left))
        return counted_malloc(context, size, slot);
    allocating.bytes_left -= size;
    return real[slot].malloc(context, size);
}

static inline void *hook_calloc(void *context, size_t count, size_t size, int slot)
{
    allocating.python_depth++;
    void *block = real[slot].calloc(context, count, size);
    allocating.python_depth--;
    return block_count(block, count * size, NULL);
}

static inline void *hook_realloc(void *context, void *block, size_t size, int slot)
{
    uint32_t cell = block_may_be_sampled(block) ? block_detach(block) : NO_CELL;
    allocating.python_depth++;
    void *moved = real[slot].realloc(context, block, size);
    allocating.python_depth--;
    if (cell != NO_CELL)
        block_settle(block, cell, moved);
    return block_count(moved, size, NULL);
}

static __attribute__((noinline)) void release_and_free(void *context, void *block, int slot)
{
    block_release(block);
    real[slot].free(context, block);
}

static inline void hook_free(void *context, void *block, int slot)
{
    if (block_may_be_sampled(block))
        release_and_free(context, block, slot);
    else
        real[slot].free(context, block);
}

/* An arena is no block: the objects in it are. */
static void *allocate_arena(void *context, size_t size)
{
    /* Python's debugging hooks, which enlarge each request, have a context. */
    if (allocating.python_depth && !real[DOMAIN_OBJECT].context && !is_set_again &&
        !python.is_free_threaded)
        largest_pooled_size = PYMALLOC_LARGEST_SIZE;
    allocating.python_depth++;
    void *arena = real_arenas.allocate(context, size);
    allocating.python_depth--;
    return arena;
}

/* Each keeps the context of the allocator below it, so a thread may see any mix of old and new. */
#define DEFINE_HOOKS(slot, name)                                                                   \
    static void *python_##name##_malloc(void *context, size_t size)                                \
    {                                                                                              \
        return hook_malloc(context, size, slot);                                                   \
    }                                                                                              \
    static void *python_##name##_calloc(void *context, size_t count, size_t size)                  \
    {                                                                                              \
        return hook_calloc(context, count, size, slot);                                            \
    }                                                                                              \
    static void *python_##name##_realloc(void *context, void *block, size_t size)                  \
    {                                                                                              \
        return hook_realloc(context, block, size, slot);                                           \
    }                                                                                              \
    static void python_##name##_free(void *context, void *block)                                   \
    {                                                                                              \
        hook_free(context, block, slot);                                                           \
    }
#define HOOKS_OF(slot, name)                                                                       \
    [slot] = {.malloc = python_##name##_malloc,                                                    \
              .calloc = python_##name##_calloc,                                                    \
              .realloc = python_##name##_realloc,                                                  \
              .free = python_##name##_free},

// clang-format off
#define SLOTS(X) \
    X(DOMAIN_RAW, raw) X(DOMAIN_MEM, mem) X(DOMAIN_OBJECT, object) X(DOMAINS + DOMAIN_RAW, raw_again) \
    X(DOMAINS + DOMAIN_MEM, mem_again) X(DOMAINS + DOMAIN_OBJECT, object_again)
// clang-format on

SLOTS(DEFINE_HOOKS)

static const struct python_allocator hooks[2 * DOMAINS] = {SLOTS(HOOKS_OF)};

static bool find_functions(const struct link_map *object)
{
    struct page_checks pages = {0};
    struct exports exports = exports_of(&pages, object);
    python.set_allocator = (void *)exports_find(&exports, "PyMem_SetAllocator");
    if (!python.set_allocator)
        return false;
    python.get_allocator = (void *)exports_find(&exports, "PyMem_GetAllocator");
    python.get_arenas = (void *)exports_find(&exports, "PyObject_GetArenaAllocator");
    python.set_arenas = (void *)exports_find(&exports, "PyObject_SetArenaAllocator");
    python.is_finalizing = (void *)(exports_find(&exports, "Py_IsFinalizing")
                                        ?: exports_find(&exports, "_Py_IsFinalizing"));
    python.main_interpreter = (void *)exports_find(&exports, "PyInterpreterState_Main");
    python.is_free_threaded = exports_find(&exports, "_Py_DecRefShared");
    if (!python.get_allocator || !python.get_arenas || !python.set_arenas ||
        !python.is_finalizing || !python.main_interpreter)
        return false;
    python.object = object;
    return true;
}

bool python_hooks_set(const struct link_map *object)
{
    bool is_new = !python.object;
    if (is_new ? !find_functions(object) : python.object != object)
        return false;
    struct python_allocator outermost;
    python.get_allocator(DOMAIN_OBJECT, &outermost);
    if (is_hooked &&
        (was_called || is_set_again || outermost.malloc == hooks[DOMAIN_OBJECT].malloc))
        return false;
    is_set_again = is_hooked;
    struct arena_allocator arenas;
    python.get_arenas(&arenas);
    if (!is_hooked && arenas.allocate != allocate_arena) {
        real_arenas = arenas;
        arenas.allocate = allocate_arena;
        python.set_arenas(&arenas);
    }
    /* With the GIL, the raw domain is malloc. */
    for (int domain = python.is_free_threaded ? DOMAIN_RAW : DOMAIN_MEM; domain < DOMAINS;
         domain++) {
        int slot = domain + is_set_again * DOMAINS;
        /* A hook that is still in place would call itself. */
        python.get_allocator(domain, &outermost);
        if (outermost.malloc != hooks[slot].malloc)
            real[slot] = outermost;
        struct python_allocator hook = hooks[slot];
        hook.context = real[slot].context;
        python.set_allocator(domain, &hook);
    }
    is_hooked = true;
    return is_new;
}

void python_hooks_check(void)
{
    if (!is_hooked)
        return;
    struct python_allocator outermost;
    python.get_allocator(DOMAIN_OBJECT, &outermost);
    was_called = false;
    outermost.free(outermost.context, outermost.malloc(outermost.context, 0));
    is_hooked = atomic_exchange(&was_called, true);
}

bool python_hooks_remove(void)
{
    struct python_allocator outermost;
    python.get_allocator(DOMAIN_OBJECT, &outermost);
    if (outermost.malloc != hooks[DOMAIN_OBJECT].malloc || !atomic_exchange(&is_hooked, false))
        return false;
    for (int domain = 0; domain < DOMAINS; domain++) {
        python.get_allocator(domain, &outermost);
        if (outermost.malloc == hooks[domain].malloc)
            python.set_allocator(domain, &real[domain]);
    }
    struct arena_allocator arenas;
    python.get_arenas(&arenas);
    if (arenas.allocate == allocate_arena)
        python.set_arenas(&real_arenas);
    return true;
}

bool python_is_hooked(void)
{
    return is_hooked && was_called;
}

bool python_is_shutting_down(void)
{
    return is_hooked && python.is_finalizing() && python.main_interpreter();
}
