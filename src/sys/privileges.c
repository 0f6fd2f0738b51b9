#include "sys/privileges.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sys/proc.h"

/* The kernel gives its first user namespace this fixed inode number. */
#define INITIAL_USER_NAMESPACE 0xeffffffdU

#define FILE_OVERRIDES (CAP_TO_MASK(CAP_DAC_OVERRIDE) | CAP_TO_MASK(CAP_DAC_READ_SEARCH))

struct capabilities {
    struct __user_cap_header_struct header;
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
};

static struct capabilities capabilities_of_this_thread(void)
{
    struct capabilities held = {.header = {.version = _LINUX_CAPABILITY_VERSION_3}};
    syscall(SYS_capget, &held.header, held.sets);
    return held;
}

static bool holds(int capability)
{
    struct capabilities held = capabilities_of_this_thread();
    return held.sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

uint32_t file_overrides_held(void)
{
    struct capabilities held = capabilities_of_this_thread();
    return held.sets->effective & FILE_OVERRIDES;
}

void file_overrides_set(uint32_t overrides)
{
    struct capabilities held = capabilities_of_this_thread();
    held.sets->effective = (held.sets->effective & ~FILE_OVERRIDES) | overrides;
    syscall(SYS_capset, &held.header, held.sets);
}

/* The kernel rejects unknown flags before it looks at permissions; a filter answers first. */
static bool perf_call_is_blocked(void)
{
    return prctl(PR_GET_SECCOMP) > 0 && syscall(SYS_perf_event_open, NULL, 0, -1, -1, ~0UL) < 0 &&
           errno != EINVAL;
}

struct privileges privileges_of_this_process(void)
{
    uint64_t user_namespace = proc_namespace_of(0, "user").inode;
    bool is_real = !user_namespace || user_namespace == INITIAL_USER_NAMESPACE;
    bool admin = is_real && holds(CAP_SYS_ADMIN);
    return (struct privileges){
        .perfmon = admin || (is_real && holds(CAP_PERFMON)),
        .bpf = admin || (is_real && holds(CAP_BPF)),
        .ptrace = is_real && holds(CAP_SYS_PTRACE),
        .syslog = is_real && holds(CAP_SYSLOG),
        .perf_call_is_blocked = perf_call_is_blocked(),
    };
}

const char *way_to_root(void)
{
    return geteuid() ? ": use corecut --sudo" : "";
}
