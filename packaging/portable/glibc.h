/*
 * What corecut uses of glibc after 2.28. The portable build includes this in every source, so it
 * includes none of glibc's headers, whose names would clash with a source's own.
 */
#pragma once

#include <asm/unistd.h>

long glibc_syscall(long number, ...) __asm__("syscall");
int glibc_descriptor_limit(void) __asm__("getdtablesize");

static inline int gettid(void)
{
    return glibc_syscall(__NR_gettid);
}

static inline int tgkill(int process, int thread, int number)
{
    return glibc_syscall(__NR_tgkill, process, thread, number);
}

static inline long getdents64(int fd, void *entries, unsigned long size)
{
    return glibc_syscall(__NR_getdents64, fd, entries, size);
}

#ifdef AGENT_IS_ATTACHED

int close_range(unsigned fd, unsigned max_fd, int flags);
void closefrom(int lowfd);
int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags);

/*
 * An old glibc has nothing behind an agent's wrappers of these. With a version that is not the
 * default, only a program that was linked to a newer glibc finds them, and none that merely looks.
 */
#define SINCE_2_34(name) __asm__(".symver " #name ", " #name "@GLIBC_2.34, remove")
#define SINCE_2_30(name)                                                                           \
    __asm__(".globl old_" #name "\n.set old_" #name ", " #name "\n"                                \
            ".symver old_" #name ", " #name "@GLIBC_2.30, remove");                                \
    SINCE_2_34(name)

SINCE_2_30(pthread_cond_clockwait);
SINCE_2_30(sem_clockwait);
SINCE_2_34(close_range);
SINCE_2_34(closefrom);
SINCE_2_34(execveat);

#else

static inline void closefrom(int lowfd)
{
    if (glibc_syscall(__NR_close_range, lowfd, ~0u, 0) != 0)
        for (int limit = glibc_descriptor_limit(); lowfd < limit; lowfd++)
            glibc_syscall(__NR_close, lowfd);
}

#endif
