#include "events/perf_event.h"

#include <errno.h>
#include <unistd.h>

#include "base/alloc.h"
#include "events/pmu.h"
#include "sys/privileges.h"
#include "sys/proc.h"

static bool belongs_to_another_user(struct perf_target target)
{
    if (target.tid <= 0 || target.is_cgroup)
        return false;
    struct proc_status status = {.uid = geteuid()};
    error_destroy(proc_read_status(target.tid, &status));
    return status.uid != geteuid();
}

/* The highest perf_event_paranoid that allows the event to an ordinary user. */
static int level_needed(const struct event_spec *event, struct perf_target target)
{
    if (event->attr.type == PERF_TYPE_TRACEPOINT && event->attr.sample_type & PERF_SAMPLE_RAW)
        return -1;
    if (target.tid == -1 || target.is_cgroup)
        return 0;
    bool needs_kernel = event->has_modes || event->attr.type == PERF_TYPE_TRACEPOINT ||
                        event->attr.type >= PERF_TYPE_MAX;
    return needs_kernel && !event->attr.exclude_kernel ? 1 : 2;
}

static struct error *explain_refusal(const struct event_spec *event, struct perf_target target)
{
    struct privileges held = privileges_of_this_process();
    if (held.perf_call_is_blocked)
        return error_new("cannot open %s: a seccomp filter blocks perf events; start the container "
                         "with --cap-add PERFMON, or allow perf_event_open in its profile",
                         event->name);
    if (!held.perfmon && belongs_to_another_user(target))
        return error_new("cannot open %s: process %d belongs to another user; use sudo",
                         event->name, target.tid);
    int level = perf_paranoid_level();
    int needed = level_needed(event, target);
    if (!held.perfmon && level > needed)
        return error_new("cannot open %s%s: kernel.perf_event_paranoid is %d; %s, or run "
                         "sudo sysctl kernel.perf_event_paranoid=%d",
                         event->name, needed == 0 ? " on whole CPUs" : "", level,
                         geteuid() ? "use sudo" : "add the capability CAP_PERFMON", needed);
    return error_new("cannot open %s: permission denied; %s", event->name,
                     geteuid() ? "use sudo"
                               : "corecut doctor shows which capability or policy is in the way");
}

static bool opens(struct perf_event_attr attr, struct perf_target target)
{
    attr.disabled = true;
    attr.exclude_kernel |= !privileges_of_this_process().perfmon;
    SCOPED_FD int fd = perf_event_try(&attr, target);
    return fd >= 0;
}

/* Finds the feature at fault by opening the event with ever more of them. */
static struct error *explain_lack(const struct event_spec *event, struct perf_target target)
{
    const struct perf_event_attr *wanted = &event->attr;
    const char *name = event->name;
    struct perf_event_attr attr = {.type = wanted->type,
                                   .config = wanted->config,
                                   .config1 = wanted->config1,
                                   .config2 = wanted->config2,
                                   .bp_type = wanted->bp_type};
    struct perf_target alone = {
        .tid = target.tid, .cpu = target.cpu, .group_fd = -1, .is_cgroup = target.is_cgroup};
    if (!opens(attr, alone)) {
        if (event->counts_whole_cpus && target.tid != -1)
            return error_new("%s counts for whole CPUs, not for one process; add -a", name);
        if (wanted->type == PERF_TYPE_BREAKPOINT)
            return error_new("the CPU cannot watch %s; align the address to the length, and use "
                             "w, rw or x",
                             name);
        if (wanted->type == PERF_TYPE_SOFTWARE || wanted->type == PERF_TYPE_TRACEPOINT)
            return error_new("this kernel cannot open %s; choose another from corecut list", name);
        if (!perf_has_cycles())
            return error_new("cannot open %s: " NO_COUNTERS_EXPLAINED, name);
        return error_new("this CPU lacks the event %s; corecut list shows those it has", name);
    }
    attr.freq = wanted->freq;
    attr.sample_period = wanted->sample_period;
    if (!opens(attr, alone))
        return error_new("%s can be counted but not sampled; use corecut stat", name);
    attr.precise_ip = event->most_precise ? 0 : wanted->precise_ip;
    if (!opens(attr, alone))
        return error_new("this machine cannot sample %s that precisely; use fewer p, or P for the "
                         "most it has",
                         name);
    attr.sample_type = wanted->sample_type & PERF_SAMPLE_BRANCH_STACK;
    attr.branch_sample_type = wanted->branch_sample_type;
    if (!opens(attr, alone))
        return error_new("this machine cannot record such branch stacks for %s, which need a "
                         "hardware event and LBR; use record --step in place of -b",
                         name);
    if (target.group_fd >= 0 && opens(attr, alone) && !opens(attr, target))
        return error_new("%s does not fit in its group; take it out of the braces", name);
    return NULL;
}

static struct error *explain(const struct event_spec *event, struct perf_target target, int failure)
{
    struct error *error = NULL;
    switch (failure) {
    case EACCES:
    case EPERM:
        return explain_refusal(event, target);
    case ENOSYS:
        return error_new("cannot open %s: this kernel or sandbox has no perf events; corecut "
                         "doctor shows what works without them",
                         event->name);
    case ESRCH:
        return proc_error_gone(target.tid);
    case ENOENT:
        if (target.is_cgroup &&
            opens(event->attr, (struct perf_target){.tid = -1, .cpu = target.cpu, .group_fd = -1}))
            return error_new("the control group has no perf_event controller yet; enable any "
                             "controller in its parent's cgroup.subtree_control");
        break;
    case EMFILE:
        return error_new("cannot open %s: too many open files; raise ulimit -n, or use fewer "
                         "events or threads",
                         event->name);
    case EBUSY:
    case ENOSPC:
        return error_new("cannot open %s: all its counters are in use; use fewer events, or stop "
                         "the other profiler",
                         event->name);
    case EINVAL:
        error = event->attr.freq ? perf_check_rate(event->attr.sample_freq) : NULL;
        break;
    default:
        break;
    }
    return error;
}

struct error *perf_failure_explain(const struct event_spec *event, struct perf_target target,
                                   int failure)
{
    struct error *error = explain(event, target, failure);
    if (!error && (error = explain_lack(event, target)))
        failure = ENOENT;
    if (!error)
        error = error_system(
            failure, "the kernel refuses the event %s; check its modifiers and terms", event->name);
    error->system_error = failure;
    return error;
}

bool perf_error_is_refusal(const struct error *error)
{
    return error->system_error == EACCES || error->system_error == EPERM ||
           error->system_error == ENOSYS;
}

bool perf_error_is_missing_event(const struct error *error)
{
    return error->system_error == ENOENT || error->system_error == EOPNOTSUPP ||
           error->system_error == ENODEV;
}
