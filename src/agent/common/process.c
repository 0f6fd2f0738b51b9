#include "agent/common/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/containers/hash.h"

struct recorded_process process;

uint64_t read_clock(clockid_t clock)
{
    struct timespec now = {0};
    KERNEL(SYS_clock_gettime, clock, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

bool process_has_recorder(void)
{
    return process.channel && shared_is_open(&process.channel->header);
}

bool process_is_recorded(void)
{
    return process_has_recorder() && process.own_pid == KERNEL(SYS_getpid);
}

/* The number that ends a link's text, such as that of /proc/self. */
static int32_t id_in_proc(const char *link, int32_t otherwise)
{
    char text[64];
    long length = KERNEL(SYS_readlinkat, AT_FDCWD, link, text, sizeof text);
    int32_t id = 0;
    for (long at = 0; at < length; at++)
        id = text[at] == '/' ? 0 : id * 10 + text[at] - '0';
    return id > 0 ? id : otherwise;
}

bool process_begin(void)
{
    /* In a new PID namespace, /proc still has the numbers that the recorder knows. */
    int32_t own_pid = KERNEL(SYS_getpid);
    int32_t pid = id_in_proc("/proc/self", own_pid);
    int32_t only_pid = process.settings.only_pid;
    if (!process_has_recorder() || (only_pid && only_pid != pid))
        return false;
    process.parent_pid = process.pid ?: KERNEL(SYS_getppid);
    process.own_pid = own_pid;
    process.pid = pid;
    process.image = hash_u64(read_clock(CLOCK_MONOTONIC) ^ (uint64_t)pid << 40) | 1ULL << 63;
    process.has_threads = false;
    return true;
}

int32_t process_thread_id(int32_t tid)
{
    return process.pid == process.own_pid ? tid : id_in_proc("/proc/thread-self", tid);
}

bool address_space_is_limited(void)
{
    struct rlimit limit = {0};
    KERNEL(SYS_prlimit64, 0, RLIMIT_AS, NULL, &limit);
    return limit.rlim_cur != RLIM_INFINITY;
}

bool has_own_seccomp_filter(void)
{
    return !process.settings.recorder_has_seccomp && KERNEL(SYS_prctl, PR_GET_SECCOMP) != 0;
}
