#include "profile/waits/wait.h"

#include "base/alloc.h"
#include "base/text.h"
#include "model/names/installed_path.h"

static const char *name_at(const struct catalog *catalog, struct stack stack, size_t at)
{
    return catalog_text(catalog, catalog_function_of(catalog, stack.frames[at])->name);
}

static bool has_any(const char *name, const char *const *parts)
{
    while (*parts && !strstr(name, *parts))
        parts++;
    return *parts;
}

#define HAS_ANY(name, ...) has_any(name, (const char *const[]){__VA_ARGS__, NULL})

/* A thread that an interrupt took off the CPU waits for a free one, and not for what it called. */
static bool was_preempted(const struct catalog *catalog, struct stack stack, size_t kernel_depth)
{
    bool was_interrupted = false;
    for (size_t at = 0; at < kernel_depth; at++) {
        const char *name = name_at(catalog, stack, at);
        if (HAS_ANY(name, "do_signal_stop", "ptrace_stop"))
            return false;
        was_interrupted |= HAS_ANY(name, "asm_sysvec_", "irqentry_exit", "exit_to_user_mode",
                                   "do_notify_resume", "cond_resched", "preempt_schedule");
    }
    return was_interrupted && strstr(name_at(catalog, stack, 0), "schedule");
}

static bool is_in_c_library(struct packages *packages, frame_id frame)
{
    const char *name = catalog_text(packages->catalog, package_of_frame(packages, frame).name);
    return text_equals(name, C_LIBRARY) || text_equals(name, "libpthread");
}

static bool is_agent_wrapper(const struct catalog *catalog, frame_id frame)
{
    module_id module = catalog_function_of(catalog, frame)->module;
    return names_agent(catalog_text(catalog, catalog->modules.items[module].path));
}

/* The C library has helpers below the function that the program called. */
static size_t entry_to_c_library(struct packages *packages, struct stack stack, size_t leaf)
{
    const struct catalog *catalog = packages->catalog;
    while (leaf + 1 < stack.depth && catalog_function_of(catalog, stack.frames[leaf])->inlined)
        leaf++;
    size_t entry = leaf;
    for (size_t at = leaf; at < stack.depth; at++) {
        if (catalog_function_of(catalog, stack.frames[at])->inlined)
            continue;
        if (!is_in_c_library(packages, stack.frames[at]))
            return entry;
        if (!is_agent_wrapper(catalog, stack.frames[at]))
            entry = at;
    }
    return leaf;
}

static enum wait_kind kind_of_call(struct packages *packages, struct stack stack, size_t call)
{
    const struct catalog *catalog = packages->catalog;
    const char *name = name_at(catalog, stack, call);
    bool is_named = !catalog_function_of(catalog, stack.frames[call])->unresolved;
    if (is_named && HAS_ANY(name, "cond_", "sem_", "futex", "yield", "barrier", "_join"))
        return WAIT_FOR_SIGNAL;
    if (is_named && HAS_ANY(name, "poll", "select", "sleep", "sigwait", "sigtimedwait"))
        return WAIT_FOR_EVENT;
    /* Futexes have no wrapper, and a stripped C library has no name for a semaphore's slow path. */
    return !is_named || text_equals(name, "syscall") ? WAIT_FOR_SIGNAL : WAIT_FOR_OTHER;
}

struct wait wait_of(struct packages *packages, struct stack stack)
{
    const struct catalog *catalog = packages->catalog;
    uint32_t user = 0;
    while (user < stack.depth &&
           catalog_function_of(catalog, stack.frames[user])->layer == LAYER_KERNEL)
        user++;
    const char *name = user < stack.depth ? name_at(catalog, stack, user) : "";
    bool is_for_gil = text_equals(name, MARKER_GIL_WAIT);
    bool has_mark = is_for_gil || text_equals(name, MARKER_NO_CPU);
    if (was_preempted(catalog, stack, user) || (has_mark && !is_for_gil))
        return (struct wait){.kind = WAIT_FOR_CPU, .call = user + has_mark};
    if (is_for_gil)
        return (struct wait){.kind = WAIT_FOR_GIL, .call = user};
    if (user == stack.depth)
        return (struct wait){.kind = WAIT_FOR_OTHER};
    /* Code that touches a page makes no call. */
    if (user && text_ends_with(name_at(catalog, stack, user - 1), "page_fault"))
        return (struct wait){.kind = WAIT_FOR_OTHER, .call = user - 1};
    uint32_t call = entry_to_c_library(packages, stack, user);
    return (struct wait){.kind = kind_of_call(packages, stack, call), .call = call};
}

/* Where the C library's function has no name of its own, that of the system call stands in. */
static frame_id name_call(struct packages *packages, struct stack stack, size_t call)
{
    struct catalog *catalog = packages->catalog;
    const struct function *function = catalog_function_of(catalog, stack.frames[call]);
    if ((!function->unresolved && !text_equals(name_at(catalog, stack, call), "syscall")) ||
        !is_in_c_library(packages, stack.frames[call]))
        return stack.frames[call];
    for (size_t at = call; at--;) {
        const char *name = name_at(catalog, stack, at);
        const char *infix = strstr(name, "_sys_");
        if (!infix || !text_starts_with(name, "__"))
            continue;
        struct function named = {.name = string_intern(&catalog->strings, infix + strlen("_sys_")),
                                 .module = function->module};
        return catalog_add_frame(catalog,
                                 (struct frame){.function = catalog_add_function(catalog, named)});
    }
    return stack.frames[call];
}

stack_id wait_cut(struct packages *packages, stack_id id)
{
    struct catalog *catalog = packages->catalog;
    struct stack stack = stack_at(&catalog->stacks, id);
    struct wait wait = wait_of(packages, stack);
    SCOPED(vec_deinit) u32_vec frames = {0};
    if (wait.kind == WAIT_FOR_CPU)
        vec_push(&frames, catalog_add_marker(catalog, MARKER_NO_CPU));
    vec_append(&frames, stack.frames + wait.call, stack.depth - wait.call);
    if (wait.kind != WAIT_FOR_CPU)
        frames.items[0] = name_call(packages, stack, wait.call);
    return stack_intern(&catalog->stacks, frames.items, frames.count);
}
