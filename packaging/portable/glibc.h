/* What corecut uses of glibc after 2.28. The portable build includes it in every source. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static inline pid_t gettid(void)
{
    return syscall(SYS_gettid);
}

static inline int tgkill(pid_t process, pid_t thread, int number)
{
    return syscall(SYS_tgkill, process, thread, number);
}

static inline ssize_t getdents64(int fd, void *entries, size_t size)
{
    return syscall(SYS_getdents64, fd, entries, size);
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
    struct rlimit limit;
    if (syscall(__NR_close_range, lowfd, ~0u, 0) == 0 || getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    for (rlim_t fd = lowfd; fd < limit.rlim_cur; fd++)
        close(fd);
}

static inline int pthread_clockjoin_np(pthread_t thread, void **result, clockid_t clock,
                                       const struct timespec *end)
{
    const long long second = 1000000000;
    struct timespec now, date;
    clock_gettime(clock, &now);
    clock_gettime(CLOCK_REALTIME, &date);
    long long ns = (date.tv_sec + end->tv_sec - now.tv_sec) * second + date.tv_nsec + end->tv_nsec -
                   now.tv_nsec;
    return pthread_timedjoin_np(thread, result,
                                &(struct timespec){.tv_sec = ns / second, .tv_nsec = ns % second});
}

#endif
