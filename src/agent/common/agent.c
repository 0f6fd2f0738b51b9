#include "agent/common/agent.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/common/libc.h"
#include "arch/agent.h"

extern struct real_function __start_real_functions[] __attribute__((visibility("hidden")));
extern struct real_function __stop_real_functions[] __attribute__((visibility("hidden")));

/* For a program that has looked for a function that its libc lacks, and found the wrapper. */
static long is_missing(void)
{
    errno = ENOSYS;
    return -1;
}

void *real_function_find(struct real_function *real)
{
    real->address = libc_next_function(real->name) ?: (void *)is_missing;
    return real->address;
}

void agent_find_real_functions(void)
{
    for (struct real_function *real = __start_real_functions; real < __stop_real_functions; real++)
        real_function_find(real);
}

static __attribute__((destructor)) void before_exit(void)
{
    if (AGENT_SEES_MEMORY)
        memory_before_exit();
    this_agent.before_exit();
}

AGENT_EXPORT void _exit(int status)
{
    before_exit();
    __typeof__(_exit) *real_exit = REAL_FUNCTION(_exit)->address;
    if (real_exit)
        real_exit(status);
    for (;;)
        KERNEL(SYS_exit_group, status);
}

AGENT_EXPORT void _Exit(int status)
{
    _exit(status);
}
