#include "events/perf_event.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "sys/proc.h"

int perf_event_try(const struct perf_event_attr *attr, struct perf_target target)
{
    struct perf_event_attr copy = *attr; /* the kernel writes to it on E2BIG */
    copy.size = sizeof copy;
    return (int)syscall(SYS_perf_event_open, &copy, target.tid, target.cpu, target.group_fd,
                        PERF_FLAG_FD_CLOEXEC | (target.is_cgroup ? PERF_FLAG_PID_CGROUP : 0));
}

bool perf_raise_file_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur >= limit.rlim_max)
        return false;
    limit.rlim_cur = limit.rlim_max;
    return setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

static int open_most_precise(const struct event_spec *event, struct perf_event_attr *attr,
                             struct perf_target target)
{
    for (;;) {
        int fd = perf_event_try(attr, target);
        if (fd >= 0 || (errno == EMFILE ? !perf_raise_file_limit() : errno == ESRCH))
            return fd;
        if (errno == EMFILE)
            continue;
        if (!event->most_precise || !attr->precise_ip || errno == EACCES || errno == EPERM)
            return fd;
        attr->precise_ip--;
    }
}

/* Clears the newest of the optional features that are set. */
static bool give_up_feature(struct perf_event_attr *attr)
{
    if (attr->read_format & PERF_FORMAT_LOST)
        attr->read_format &= ~(uint64_t)PERF_FORMAT_LOST;
    else if (attr->build_id)
        attr->build_id = false;
    else if (attr->cgroup)
        attr->cgroup = false;
    else if (attr->ksymbol || attr->bpf_event)
        attr->ksymbol = attr->bpf_event = false;
    else if (attr->exclude_guest)
        attr->exclude_guest = false;
    else
        return false;
    return true;
}

static bool give_up_kernel(const struct event_spec *event, struct perf_event_attr *attr)
{
    if (event->has_modes || attr->exclude_kernel || attr->type == PERF_TYPE_TRACEPOINT)
        return false;
    attr->exclude_kernel = attr->exclude_hv = true;
    attr->exclude_callchain_kernel = (attr->sample_type & PERF_SAMPLE_CALLCHAIN) != 0;
    return true;
}

static void adopt(struct event_spec *event, const struct perf_event_attr *attr)
{
    if (attr->exclude_kernel && !event->attr.exclude_kernel) {
        event->lost_kernel = true;
        event_name_add_modifiers(event, "u");
    }
    event->attr = *attr;
}

static struct error *set_filter(const struct event_spec *event, int *fd)
{
    if (!event->filter || ioctl(*fd, PERF_EVENT_IOC_SET_FILTER, event->filter) == 0)
        return NULL;
    close(*fd);
    *fd = -1;
    return error_new("the kernel refuses the filter '%s' for %s; corecut list --details %s shows "
                     "its fields",
                     event->filter, event->name, event->name);
}

struct error *perf_event_open(struct event_spec *event, struct perf_target target, int *fd)
{
    *fd = -1;
    if (event->attr.type == EVENT_TYPE_TOOL)
        return error_usage("%s cannot be sampled; use it with corecut stat", event->name);
    struct perf_event_attr attr = event->attr;
    for (;;) {
        attr.precise_ip = event->attr.precise_ip;
        *fd = open_most_precise(event, &attr, target);
        if (*fd >= 0)
            break;
        int failure = errno;
        if ((failure == EINVAL && give_up_feature(&attr)) ||
            (failure == EACCES && give_up_kernel(event, &attr)))
            continue;
        /* Some PMUs cannot leave out the kernel: the refusal is the cause. */
        if (failure == EINVAL && attr.exclude_kernel != event->attr.exclude_kernel &&
            !(attr.freq && attr.sample_freq > perf_max_sample_rate()))
            failure = EACCES;
        return perf_failure_explain(event, target, failure);
    }
    adopt(event, &attr);
    return set_filter(event, fd);
}

uint64_t perf_event_id(int fd)
{
    uint64_t id = 0;
    return ioctl(fd, PERF_EVENT_IOC_ID, &id) ? 0 : id;
}

int perf_paranoid_level(void)
{
    return (int)read_number_file("/proc/sys/kernel/perf_event_paranoid", PERF_PARANOID_UNKNOWN);
}

uint64_t perf_max_sample_rate(void)
{
    return read_number_file("/proc/sys/kernel/perf_event_max_sample_rate", INT32_MAX);
}

struct error *perf_check_rate(uint64_t hertz)
{
    uint64_t limit = perf_max_sample_rate();
    if (hertz <= limit)
        return NULL;
    return error_new("%" PRIu64 " Hz is above the kernel's limit of %" PRIu64 " Hz; lower -F, or "
                     "run sudo sysctl kernel.perf_event_max_sample_rate=%" PRIu64,
                     hertz, limit, hertz);
}

/* Returns 0 or the errno. */
static int try_cycles(void)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_HARDWARE,
                                   .config = PERF_COUNT_HW_CPU_CYCLES,
                                   .sample_period = INT32_MAX,
                                   .disabled = true,
                                   .exclude_kernel = true};
    SCOPED_FD int fd = perf_event_try(&attr, (struct perf_target){.cpu = -1, .group_fd = -1});
    return fd >= 0 ? 0 : errno;
}

bool perf_has_cycles(void)
{
    return !try_cycles();
}

bool perf_lacks_pmu(void)
{
    int failure = try_cycles();
    return failure == ENOENT || failure == ENXIO || failure == ENODEV || failure == EOPNOTSUPP;
}
