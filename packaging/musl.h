/* What corecut uses of glibc and musl lacks. A build for musl includes it in every source. */
#pragma once

#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#define __THROW
#define TEMP_FAILURE_RETRY(call)                                                                   \
    ({                                                                                             \
        long outcome;                                                                              \
        do                                                                                         \
            outcome = (long)(call);                                                                \
        while (outcome == -1 && errno == EINTR);                                                   \
        outcome;                                                                                   \
    })

#ifndef RENAME_NOREPLACE
#define RENAME_NOREPLACE 1
#define renameat2(...) syscall(SYS_renameat2, __VA_ARGS__)
#endif
#define tgkill(...) syscall(SYS_tgkill, __VA_ARGS__)
#define malloc_trim(spare) ((void)(spare)) /* musl gives memory back by itself */

extern Elf64_Dyn _DYNAMIC[];

/* The agents stand in for this one. */
#ifndef AGENT_IS_ATTACHED
static inline void closefrom(int first)
{
    if (syscall(SYS_close_range, first, ~0U, 0) != 0)
        for (long fd = first, end = sysconf(_SC_OPEN_MAX); fd < end; fd++)
            close((int)fd);
}
#endif
