#include "agent/memory/start.h"

#include <dlfcn.h>
#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "agent/common/agent.h"
#include "agent/common/libc.h"
#include "agent/common/process.h"
#include "agent/memory/blocks.h"
#include "agent/memory/python_hooks.h"
#include "agent/memory/redirect.h"

static bool has_started;
static const struct link_map *replacement UNUSED; /* of malloc, for an attached agent; or NULL */

static const char *name_of(const struct link_map *object)
{
    return *object->l_name ? object->l_name : (const char *)getauxval(AT_EXECFN);
}

static int note_allocator_code(struct dl_phdr_info *object, size_t size UNUSED, void *allocator)
{
    if (object->dlpi_addr != ((const struct link_map *)allocator)->l_addr)
        return 0;
    allocator_start = allocator_end = object->dlpi_addr;
    for (const Elf64_Phdr *at = object->dlpi_phdr; at < object->dlpi_phdr + object->dlpi_phnum;
         at++)
        if (at->p_type == PT_LOAD)
            allocator_end = MAX(allocator_end, object->dlpi_addr + at->p_vaddr + at->p_memsz);
    return 1;
}

/* For the hooks that a preloaded agent exports. */
static bool redirect_exported(const struct hook_list *hooks)
{
    if (AGENT_IS_ATTACHED)
        return redirect(NULL, hooks);
    redirect_lookups(hooks);
    return true;
}

/* Returns false if some of the functions cannot be reached. */
static bool hook_allocator(const struct link_map *allocator)
{
    if (allocator == libc_first_object()) {
        sampling_note_gap(name_of(allocator), "has a malloc of its own",
                          ", whose blocks are missing and only whose mappings count; link that "
                          "allocator as a shared library");
        return true;
    }
    if (allocator == object_defining(allocator, "__libc_start_main"))
        return redirect_exported(&malloc_hooks);
    replacement = allocator;
    dl_iterate_phdr(note_allocator_code, (void *)allocator);
    return redirect(allocator, &replacement_hooks) && redirect_exported(&malloc_hooks);
}

/* A library that a script has put in front of the agent gets the calls first. */
static void note_if_hidden(const struct link_map *allocator)
{
    for (const struct link_map *later = allocator; allocator->l_prev && later;
         later = later->l_next)
        if (later->l_ld == _DYNAMIC && !AGENT_IS_ATTACHED)
            sampling_note_gap(name_of(allocator), "is loaded before the agent",
                              ", so its blocks are missing; put it last in LD_PRELOAD");
}

void memory_start(void)
{
    if (!sampling_prepare())
        return;
    blocks_prepare();
    mappings_prepare_tracking();
    if (!has_started)
        libc_on_fork(NULL, NULL, sampling_after_fork);
    sampling_begin_process();
    const struct link_map *allocator = object_defining(libc_first_object(), "malloc");
    if (allocator)
        note_if_hidden(allocator);
    if (!allocator || !hook_allocator(allocator) || !redirect_exported(&mapping_hooks))
        sampling_note_gap(name_of(libc_first_object()), "cannot write to /proc/self/mem",
                          ", so some of its allocations are missing");
    const struct link_map *interpreter = object_defining(libc_first_object(), "PyMem_SetAllocator");
    if (interpreter)
        python_hooks_set(interpreter);
    has_started = true;
}

#if AGENT_IS_ATTACHED
void memory_forget(void)
{
    blocks_forget();
    mappings_forget_pieces();
    python_hooks_check();
}

void memory_leave(void)
{
    if (!python_hooks_remove())
        return;
    redirect_undo(NULL, &mapping_hooks);
    redirect_undo(NULL, &malloc_hooks);
    if (replacement)
        redirect_undo(replacement, &replacement_hooks);
}
#else
void memory_before_exit(void)
{
    mappings_count_arenas(NULL, INT64_MAX);
    sampling_show_life();
}

void memory_note_verdict(const struct preload_verdict *verdict)
{
    if (verdict->obstacle)
        sampling_note_gap(verdict->program.path, verdict->obstacle, ", so its memory is missing");
}

/*
 * Each interpreter asks for this locale once it has chosen its allocators, and before it uses them.
 * That also finds one that its host loads later, which is then kept loaded.
 */
AGENT_EXPORT char *setlocale(int category, const char *locale)
{
    int old_errno = errno;
    if (has_started && category == LC_CTYPE) {
        const struct link_map *library = libc_library_at(CALLER);
        if (python_hooks_set(library ?: libc_first_object()) && library)
            dlopen(library->l_name, RTLD_LAZY | RTLD_NOLOAD);
    }
    errno = old_errno;
    return NEXT(setlocale)(category, locale);
}

/* The agent starts before all other libraries, to see what their constructors allocate. */
static __attribute__((constructor(101))) void prepare_libc(int count UNUSED, char **words UNUSED,
                                                           char **environment)
{
    environ = environ ?: environment;
    hooks_find_real();
}

/* After the constructor that opens the channel, whose file comes earlier. */
static __attribute__((constructor)) void on_load(void)
{
    int old_errno = errno;
    memory_start();
    errno = old_errno;
}
#endif
