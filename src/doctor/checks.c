#include "doctor/checks.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "arch/host.h"
#include "base/alloc.h"
#include "base/fs/file.h"
#include "events/perf_event.h"
#include "events/pfm.h"
#include "events/pmu.h"
#include "events/tracefs.h"
#include "push/http.h"
#include "record/capture.h"
#include "record/recorder.h"
#include "sys/bpf_hazard.h"
#include "sys/cpus.h"
#include "sys/privileges.h"
#include "sys/proc.h"

#define AS_ROOT "sudo corecut record -- CMD"
#define IN_CONTAINER "docker run --cap-add PERFMON --cap-add BPF --cap-add SYS_PTRACE IMAGE"

/* Each check fills in a finding, and returns whether the thing works. */
static bool has(struct finding *finding, const char *detail)
{
    finding->detail = xstrdup(detail);
    return true;
}

static bool lacks(struct finding *finding, const char *cause, const char *command)
{
    finding->detail = xstrdup(cause);
    finding->command = command ? xstrdup(command) : NULL;
    return false;
}

static bool lacks_because(struct finding *finding, struct error *error, const char *command)
{
    lacks(finding, error->cause, command);
    error_destroy(error);
    return false;
}

/* Root that lacks a capability is in a container. */
static const char *more_rights(const char *with_sudo)
{
    struct privileges held = privileges_of_this_process();
    if (held.perf_call_is_blocked)
        return IN_CONTAINER;
    if (held.perfmon && held.bpf && held.ptrace)
        return NULL;
    return geteuid() ? with_sudo : IN_CONTAINER;
}

/* Returns 0 or an errno. The event is never enabled. */
static int try_event(struct perf_event_attr attr, pid_t tid, int cpu)
{
    attr.disabled = true;
    SCOPED_FD int fd =
        perf_event_try(&attr, (struct perf_target){.tid = tid, .cpu = cpu, .group_fd = -1});
    return fd < 0 ? errno : 0;
}

static bool lacks_permission(struct finding *finding, int failure, int level_needed)
{
    struct privileges held = privileges_of_this_process();
    int level = perf_paranoid_level();
    if (held.perf_call_is_blocked)
        return lacks(finding, "a seccomp filter blocks perf events", IN_CONTAINER);
    if (failure == ENOSYS || level == PERF_PARANOID_UNKNOWN)
        return lacks(finding, "this kernel or sandbox has no perf events", NULL);
    if (held.perfmon || level <= level_needed)
        return lacks_because(finding, error_system(failure, "the kernel refuses"),
                             more_rights(AS_ROOT));
    finding->detail = xasprintf("kernel.perf_event_paranoid is %d", level);
    finding->command = xasprintf("sudo sysctl kernel.perf_event_paranoid=%d", level_needed);
    return false;
}

static struct error *discard_segment(void *context UNUSED, const struct segment *segment UNUSED)
{
    return NULL;
}

/* Opens all that a recording needs, on a command that is never let run. */
static struct error *try_recorder(const struct capture_method *method, const char **chosen)
{
    struct record_options options = {
        .command = {.arguments = (const char *[]){"/proc/self/exe", NULL}, .keep_root = true},
        .method = method};
    struct record_output output = {.take_segment = discard_segment, .no_perf_symbols = true};
    SCOPED(recorder_scoped) struct recorder *recorder = NULL;
    TRY(recorder_create(&options, &output, &recorder));
    *chosen = recorder_summary(recorder)->method;
    return NULL;
}

static bool check_record(struct finding *finding)
{
    const char *method;
    struct error *error = try_recorder(NULL, &method);
    if (error)
        return lacks_because(finding, error, more_rights(AS_ROOT));
    finding->detail = xasprintf("with the method '%s'", method);
    return true;
}

static bool check_bpf(struct finding *finding)
{
    const char *method;
    struct error *error = bpf_hazard_check();
    if (error)
        return lacks_because(finding, error, NULL);
    error = try_recorder(&bpf_method, &method);
    return error ? lacks_because(finding, error, more_rights(AS_ROOT))
                 : has(finding, "-a, any event, every wait, and -p without holding threads");
}

static bool check_clock(struct finding *finding, int level_needed, const char *gain)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_CPU_CLOCK,
                                   .exclude_kernel = level_needed != 1};
    SCOPED(vec_deinit) u32_vec cpus = {0};
    cpus_online(&cpus);
    int failure = level_needed ? try_event(attr, 0, -1) : try_event(attr, -1, (int)cpus.items[0]);
    return failure ? lacks_permission(finding, failure, level_needed) : has(finding, gain);
}

static bool check_perf_events(struct finding *finding)
{
    return check_clock(finding, 2, "stat, and events other than cpu-clock");
}

static bool check_kernel_frames(struct finding *finding)
{
    return check_clock(finding, 1, "events count and sample in the kernel too");
}

static bool check_whole_system(struct finding *finding)
{
    return check_clock(finding, 0, "-a, -C and -G");
}

/* The first symbols are per-CPU offsets, which may be 0 for anyone. */
static bool check_kernel_names(struct finding *finding)
{
    SCOPED(buffer_deinit) struct buffer start = {0};
    SCOPED_FD int fd = open_regular_file("/proc/kallsyms");
    if (fd < 0)
        return lacks(finding, "there is no /proc/kallsyms", NULL);
    read_all(fd, 1 << 16, &start);
    if (strstr(buffer_string(&start), "\nf"))
        return has(finding, "from /proc/kallsyms");
    bool needs_level = perf_paranoid_level() > 1 && !privileges_of_this_process().syslog;
    return lacks(finding, "/proc/kallsyms hides its addresses",
                 needs_level ? "sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1"
                             : "sudo sysctl kernel.kptr_restrict=0");
}

static bool check_tracepoints(struct finding *finding)
{
    SCOPED_FD int tracefs = -1;
    struct error *error = tracefs_open(&tracefs);
    if (error)
        return lacks_because(finding, error,
                             geteuid() ? "sudo corecut record -e sched:sched_switch -- CMD"
                                       : "mount -t tracefs none /sys/kernel/tracing");
    struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT, .sample_type = PERF_SAMPLE_RAW};
    uint64_t id;
    if ((error = tracefs_id(tracefs, "sched:sched_switch", &id)))
        return lacks_because(finding, error, more_rights(AS_ROOT));
    attr.config = id;
    int failure = try_event(attr, 0, -1);
    return failure ? lacks_permission(finding, failure, -1)
                   : has(finding, "corecut list tracepoint shows them");
}

static bool check_reading_processes(struct finding *finding)
{
    int64_t scope = read_number_file("/proc/sys/kernel/yama/ptrace_scope", 0);
    if (scope >= 3)
        return lacks(finding, "kernel.yama.ptrace_scope is 3, until the next boot", NULL);
    if (privileges_of_this_process().ptrace)
        return has(finding, "dump, and Python frames with -p, for any process");
    if (!scope)
        return has(finding, "dump, and Python frames with -p, for your own processes");
    return lacks_because(finding, error_new("kernel.yama.ptrace_scope is %" PRId64, scope),
                         "sudo sysctl kernel.yama.ptrace_scope=0");
}

static bool check_cycles(struct finding *finding, struct perf_event_attr attr, const char *gain,
                         const char *absence)
{
    attr.type = PERF_TYPE_HARDWARE;
    attr.config = PERF_COUNT_HW_CPU_CYCLES;
    attr.sample_period = INT32_MAX;
    attr.exclude_kernel = true;
    int failure = try_event(attr, 0, -1);
    if (!failure)
        return has(finding, gain);
    SCOPED(pmu_list_deinit) struct pmu_list pmus;
    pmu_list_init(&pmus);
    if ((failure == EACCES || failure == EPERM) && pmus.pmus.count && pmus.pmus.items[0].is_core)
        return lacks_permission(finding, failure, 2);
    return lacks(finding, absence, NULL);
}

static bool check_counters(struct finding *finding)
{
    return check_cycles(finding, (struct perf_event_attr){0}, "cycles, instructions and caches",
                        "none, as is usual in a virtual machine: cpu-clock stands in");
}

static bool check_precision(struct finding *finding)
{
    const char *absence = "this machine has no PEBS or IBS";
    return HOST_HONOURS_PRECISE_IP
               ? check_cycles(finding, (struct perf_event_attr){.precise_ip = 1}, "as in cycles:p",
                              absence)
               : lacks(finding, absence, NULL);
}

static bool check_branch_stacks(struct finding *finding)
{
    struct perf_event_attr attr = {.sample_type = PERF_SAMPLE_BRANCH_STACK,
                                   .branch_sample_type = PERF_SAMPLE_BRANCH_ANY};
    return check_cycles(finding, attr, "record -b",
                        HOST_CAN_STEP ? "this machine has no LBR: record --step stands in"
                                      : "this machine has no LBR");
}

static bool check_rate(struct finding *finding)
{
    uint64_t limit = perf_max_sample_rate();
    if (limit == INT32_MAX)
        return has(finding, "no limit is set");
    finding->detail = xasprintf("up to %" PRIu64 " Hz", limit);
    if (limit < DEFAULT_FREQUENCY)
        finding->command = xstrdup("sudo sysctl kernel.perf_event_max_sample_rate=10000");
    return !finding->command;
}

static bool check_vendor_events(struct finding *finding)
{
    return pfm_is_available() ? has(finding, "from libpfm4")
                              : lacks(finding, "libpfm4 is missing", "sudo apt install libpfm4");
}

static bool check_push(struct finding *finding)
{
    return http_is_available() ? has(finding, "through libcurl")
                               : lacks(finding, "libcurl is missing", "sudo apt install libcurl4");
}

void findings_gather(finding_list *findings)
{
    static const struct {
        const char *key, *title;
        bool (*check)(struct finding *finding);
    } checks[] = {
        {.key = "record", .title = "Record a command", .check = check_record},
        {.key = "bpf", .title = "Sampling with BPF", .check = check_bpf},
        {.key = "perf_events", .title = "Perf events", .check = check_perf_events},
        {.key = "kernel_frames", .title = "Kernel frames", .check = check_kernel_frames},
        {.key = "kernel_names", .title = "Kernel symbols", .check = check_kernel_names},
        {.key = "whole_system", .title = "The whole system", .check = check_whole_system},
        {.key = "tracepoints", .title = "Tracepoints", .check = check_tracepoints},
        {.key = "ptrace", .title = "Reading a process", .check = check_reading_processes},
        {.key = "rate", .title = "Sampling rate", .check = check_rate},
        {.key = "counters", .title = "Hardware counters", .check = check_counters},
        {.key = "precision", .title = "Precise events", .check = check_precision},
        {.key = "branch_stacks", .title = "Branch stacks", .check = check_branch_stacks},
        {.key = "vendor_events", .title = "Vendor event names", .check = check_vendor_events},
        {.key = "push", .title = "Push to Pyroscope", .check = check_push},
    };
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        struct finding finding = {.key = checks[i].key, .title = checks[i].title};
        finding.works = checks[i].check(&finding);
        vec_push(findings, finding);
    }
}

void findings_deinit(finding_list *findings)
{
    vec_for_each (finding, findings) {
        free(finding->detail);
        free(finding->command);
    }
    vec_deinit(findings);
}
