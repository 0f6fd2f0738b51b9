/*
 * What differs between glibc and musl. One agent serves both: musl takes glibc's library names for
 * its own, and refuses only an object that needs glibc's loader, or a function that musl lacks.
 */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

#define IN_ONE_LIBC __attribute__((weak, visibility("default")))

typedef void fork_hook(void);

extern struct r_debug *_dl_debug_addr IN_ONE_LIBC;

static inline bool libc_is_musl(void)
{
    return &_dl_debug_addr;
}

/* The program, which heads the loader's list. */
const struct link_map *libc_first_object(void);
/* The library that holds this address, or NULL for the program and for other memory. */
const struct link_map *libc_library_at(const void *address);
/* An address just above the first thread's frames. */
uint64_t libc_main_stack_top(void);
/* As pthread_atfork. */
void libc_on_fork(fork_hook *before, fork_hook *in_parent, fork_hook *in_child);
/* The definition that the agent's own hides, or NULL. */
void *libc_next_function(const char *name);
