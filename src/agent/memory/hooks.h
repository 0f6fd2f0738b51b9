/* The agent's stand-ins for the allocators of C and C++, and for the mapping of memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "agent/common/agent.h"

/* A function whose calls go to the agent first. */
struct hook {
    const char *name;
    void *stand_in;
    void **real;
};

struct hook_list {
    const struct hook *items;
    size_t count;
};

/* A preloaded agent exports these. In a running process they must be redirected. */
extern const struct hook_list malloc_hooks, mapping_hooks;
/*
 * What a library that replaces malloc may define beside it, with no call to malloc. They are always
 * redirected: if they were exported, programs would find them where there is no such library.
 */
extern const struct hook_list replacement_hooks;

#define HOOK(function, stand_in_function, real_pointer)                                            \
    {                                                                                              \
        .name = (function), .stand_in = (stand_in_function), .real = (void **)&(real_pointer)      \
    }
#define CALLER __builtin_return_address(0)

#if AGENT_IS_ATTACHED
#define EXPORT_AS(name, function) _Static_assert(true, "")
#else
#define EXPORT_AS(name, function)                                                                  \
    __attribute__((alias(#function),                                                               \
                   visibility("default"))) __typeof__(function) exported_##name __asm__(#name)
#endif

/* Finds the functions that a preloaded agent hides. False while it is at that already. */
bool hooks_find_real(void);
/* At the start. */
void mappings_prepare_tracking(void);
void mappings_forget_pieces(void);
/* Before the range goes: counts what is touched in each arena that lies wholly within it. */
void mappings_count_arenas(const void *address, size_t size);
