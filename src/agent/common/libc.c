#include "agent/common/libc.h"

#include <dlfcn.h>
#include <sys/auxv.h>

#include "base/text.h"

/* These are glibc's. */
// NOLINTBEGIN(readability-redundant-declaration): this makes them weak.
extern struct r_debug _r_debug IN_ONE_LIBC;
extern void *__libc_stack_end IN_ONE_LIBC;
int __register_atfork(fork_hook *, fork_hook *, fork_hook *, void *) IN_ONE_LIBC;
void *dlvsym(void *handle, const char *name, const char *version) IN_ONE_LIBC;
// NOLINTEND(readability-redundant-declaration)

const struct link_map *libc_first_object(void)
{
    return libc_is_musl() ? _dl_debug_addr->r_map : _r_debug.r_map;
}

const struct link_map *libc_library_at(const void *address)
{
    Dl_info found;
    const struct link_map *object = dladdr(address, &found) ? libc_first_object()->l_next : NULL;
    while (object && object->l_name != found.dli_fname)
        object = object->l_next;
    return object;
}

uint64_t libc_main_stack_top(void)
{
    /* The kernel puts its random bytes between the arguments' pointers and their texts. */
    return &__libc_stack_end ? (uint64_t)__libc_stack_end + sizeof(uint64_t)
                             : getauxval(AT_RANDOM) & ~UINT64_C(7);
}

void libc_on_fork(fork_hook *before, fork_hook *in_parent, fork_hook *in_child)
{
    if (__register_atfork)
        __register_atfork(before, in_parent, in_child, NULL);
    else
        ((int (*)(fork_hook *, fork_hook *, fork_hook *))dlsym(RTLD_DEFAULT, "pthread_atfork"))(
            before, in_parent, in_child);
}

void *libc_next_function(const char *name)
{
    /* Before glibc 2.36, dlsym finds the version that is kept for programs older than this one. */
    bool has_two_versions =
        text_equals(name, "pthread_cond_wait") || text_equals(name, "pthread_cond_timedwait");
    void *found = has_two_versions && dlvsym ? dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2") : NULL;
    found = found ?: dlsym(RTLD_NEXT, name);
    if (!found)
        dlerror();
    return found;
}

/* From 2.38, glibc's headers send these calls to names that only it has. */
#define KEEP_OLD_NAME(type, name)                                                                  \
    __typeof__(type(const char *, char **, int)) old_##name __asm__(#name);                        \
    type __isoc23_##name(const char *text, char **end, int base);                                  \
    type __isoc23_##name(const char *text, char **end, int base)                                   \
    {                                                                                              \
        return old_##name(text, end, base);                                                        \
    }

KEEP_OLD_NAME(long, strtol)
KEEP_OLD_NAME(unsigned long, strtoul)
KEEP_OLD_NAME(unsigned long long, strtoull)
