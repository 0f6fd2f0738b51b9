#include "agent/sampler/clocks/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/common/agent.h"
#include "agent/common/process.h"

/* A standard stream that has been closed for longer is taken to stay closed. */
#define LONGEST_REOPENING (100 * NS_PER_MS)

static atomic_int borrowers, renumberings;
static _Atomic uint64_t last_renumbering;

void descriptors_begin_fork(void)
{
    renumberings++;
    if (process_is_recorded())
        wait_for_zero(&borrowers);
}

void descriptors_end_fork(void)
{
    renumberings--;
}

void descriptors_forget_threads(void)
{
    borrowers = renumberings = 0;
}

static bool may_reopen_standard_stream(void)
{
    if (read_clock(CLOCK_MONOTONIC) > last_renumbering + LONGEST_REOPENING)
        return false;
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (KERNEL(SYS_fcntl, fd, F_GETFD) < 0)
            return true;
    return false;
}

bool descriptors_begin_borrowing(void)
{
    borrowers++;
    if (!process.has_threads || (!renumberings && !may_reopen_standard_stream()))
        return true;
    borrowers--;
    return false;
}

void descriptors_end_borrowing(void)
{
    borrowers--;
}

/* False if the call can meet no borrower, and so needs no end_renumbering. */
static bool begin_renumbering(void)
{
    /* The child of vfork or a bare clone has descriptors of its own. */
    if (!process_is_recorded())
        return false;
    last_renumbering = read_clock(CLOCK_MONOTONIC);
    renumberings++;
    wait_for_zero(&borrowers);
    return true;
}

static int end_renumbering(int result)
{
    renumberings--;
    return result;
}

#define RENUMBER(call) (begin_renumbering() ? end_renumbering(call) : (call))

/* A perf event has no file type. */
static bool may_be_borrowed(int fd)
{
    struct stat status = {0};
    return borrowers && (KERNEL(SYS_fstat, fd, &status) != 0 || !(status.st_mode & S_IFMT));
}

AGENT_EXPORT int close(int fd)
{
    __typeof__(close) *real = NEXT(close);
    return fd <= STDERR_FILENO || may_be_borrowed(fd) ? RENUMBER(real(fd)) : real(fd);
}

/* The C library's own call of close passes no wrapper. */
AGENT_EXPORT int fclose(FILE *stream)
{
    __typeof__(fclose) *real = NEXT(fclose);
    int saved_errno = errno;
    int fd = fileno(stream);
    errno = saved_errno;
    return fd >= 0 && fd <= STDERR_FILENO ? RENUMBER(real(stream)) : real(stream);
}

AGENT_EXPORT int close_range(unsigned fd, unsigned max_fd, int flags)
{
    __typeof__(close_range) *real = NEXT(close_range);
    return RENUMBER(real(fd, max_fd, flags));
}

AGENT_EXPORT void closefrom(int lowfd)
{
    __typeof__(closefrom) *real = NEXT(closefrom);
    (void)RENUMBER((real(lowfd), 0));
}

AGENT_EXPORT int dup2(int fd, int fd2)
{
    __typeof__(dup2) *real = NEXT(dup2);
    return RENUMBER(real(fd, fd2));
}

AGENT_EXPORT int dup3(int fd, int fd2, int flags)
{
    __typeof__(dup3) *real = NEXT(dup3);
    return RENUMBER(real(fd, fd2, flags));
}
