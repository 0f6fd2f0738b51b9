/* The two methods that use the kernel's perf events: with BPF, and without. */
#include <errno.h>
#include <inttypes.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/alloc.h"
#include "events/tracefs.h"
#include "record/kernel/bpf_capture.h"
#include "record/kernel/kernel_records.h"
#include "record/targets.h"
#include "sys/interrupt.h"
#include "sys/priority.h"
#include "sys/proc.h"

#define MEGABYTE (UINT64_C(1) << 20)
/* However many processes start, the recorder wakes no more often than this. */
#define SHORTEST_PASS_NS NS_PER_MS
/* Tracepoints and context switches have no rate, and come in bursts. */
#define BURST_RATE 20000
/* This often at most, a few processes are checked for having left the timers' control groups. */
#define SCOPE_CHECK_NS (10 * NS_PER_MS)
#define PROCESSES_FOR_A_CHECK 3

struct kernel_source {
    struct capture_source source;
    const struct record_options *options;
    struct child *child;
    struct sampling_plan plan;
    struct perf_session session;
    struct kernel_records records;
    int epoll_fd;
    uint64_t last_pass, next_scope_check;
    uint64_t cpu_time_while_off, cpu_time_at_pause;
    bool must_switch_on_again;
};

static struct kernel_source *kernel_of(struct capture_source *source)
{
    return (struct kernel_source *)source;
}

static void destroy(struct capture_source *source)
{
    struct kernel_source *kernel = kernel_of(source);
    perf_session_deinit(&kernel->session);
    bpf_capture_destroy(kernel->session.bpf);
    kernel_records_deinit(&kernel->records);
    sampling_plan_deinit(&kernel->plan);
    scoped_close(&kernel->epoll_fd);
    vec_deinit(&source->events);
    buffer_deinit(&source->tracing_data);
    free(kernel);
}

/* A guess at the samples that a busy CPU gives in a second. */
static uint64_t expected_rate(const struct sampling_plan *plan)
{
    uint64_t rate = 0;
    for (uint32_t i = 0; i < sampled_event_count(plan); i++) {
        const struct perf_event_attr *attr = &plan->list.events.items[i].attr;
        rate += attr->freq ? attr->sample_freq : BURST_RATE;
    }
    return rate;
}

static size_t power_of_two_within(uint64_t wanted, uint64_t least, uint64_t most)
{
    while (least < wanted && least < most)
        least *= 2;
    return least;
}

/* Kprobes and uprobes pass for tracepoints, but their formats have __probe_ip or __probe_func. */
static bool has_probes(const struct buffer *formats)
{
    static const char field[] = " __probe_";
    return formats->size && memmem(formats->data, formats->size, field, strlen(field));
}

static struct error *load_bpf(struct kernel_source *kernel)
{
    enum { BYTES_FOR_EACH_HERTZ = 2048 }; /* a quarter of a second of ordinary stacks */
    const struct record_options *options = kernel->options;
    uint64_t cpus = MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
    SCOPED(vec_deinit) u32_vec processes = {0};
    targets_list_processes(options, kernel->child->pid, &processes);
    struct bpf_capture_needs needs = {
        .sleepers = options->off_cpu && (!record_follows_command(options) || options->delay_ns),
        .switches = wakings_suit(options),
        .probes = has_probes(&kernel->source.tracing_data),
        .processes = processes,
        .threads = options->tids,
        .follows_descendants = !options->no_inherit,
        .takes_waits = options->off_cpu,
        .accepts_freezing_kernel = options->method == &bpf_method,
        .ring_size =
            options->ring_pages
                ? power_of_two_within(cpus * options->ring_pages * getpagesize(), MEGABYTE / 4,
                                      1024 * MEGABYTE)
                : power_of_two_within(cpus * expected_rate(&kernel->plan) * BYTES_FOR_EACH_HERTZ,
                                      8 * MEGABYTE, (cpus > 8 ? 64 : 32) * MEGABYTE),
    };
    for (uint32_t i = 0; i < sampled_event_count(&kernel->plan); i++) {
        uint32_t type = kernel->plan.list.events.items[i].attr.type;
        needs.tracepoints |= type == PERF_TYPE_TRACEPOINT;
        needs.samples |= type != PERF_TYPE_TRACEPOINT;
        needs.breakpoints |= type == PERF_TYPE_BREAKPOINT;
    }
    TRY(bpf_capture_create(&needs, &kernel->session.bpf));
    /* Loading takes a while, and only from now on does BPF see the targets start children. */
    processes.count = 0;
    targets_list_processes(options, kernel->child->pid, &processes);
    return bpf_capture_follow(kernel->session.bpf, &processes);
}

/* Every sample takes this much of the ring, used or not. */
static uint32_t kernel_stack_copy(const struct record_options *options)
{
    enum { MOST = 65000 - 65000 % 8, USUAL = 32768, FRUGAL = 16384 };
    struct rlimit locked = {0};
    getrlimit(RLIMIT_MEMLOCK, &locked);
    size_t usual = geteuid() && locked.rlim_cur < 4 * MEGABYTE ? FRUGAL : USUAL;
    size_t size = MAX(MIN(ROUND_UP((size_t)options->stack_size, 8), MOST), usual);
    return options->ring_pages ? MIN(size, options->ring_pages * getpagesize() / 4) : size;
}

static size_t ring_pages(const struct kernel_source *kernel)
{
    enum { BYTES_FOR_EACH_HERTZ = 128 };
    if (kernel->options->ring_pages)
        return kernel->options->ring_pages;
    bool holds_stacks = kernel->plan.list.events.items->attr.sample_stack_user;
    uint64_t wanted = expected_rate(&kernel->plan) * BYTES_FOR_EACH_HERTZ;
    return power_of_two_within(holds_stacks ? UINT64_MAX : wanted, MEGABYTE / 2, 4 * MEGABYTE) /
           getpagesize();
}

/* Edge-triggered, as BPF's ring is "readable" whenever it is not empty. */
static void wake_on(const struct kernel_source *kernel, int fd)
{
    if (fd >= 0)
        epoll_ctl(kernel->epoll_fd, EPOLL_CTL_ADD, fd,
                  &(struct epoll_event){.events = EPOLLIN | EPOLLET});
}

static struct error *connect_events(struct kernel_source *kernel)
{
    struct bpf_capture *bpf = kernel->session.bpf;
    kernel->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (kernel->epoll_fd < 0)
        return error_system(errno, "cannot wait for samples; raise ulimit -n");
    vec_for_each (ring, &kernel->session.rings)
        wake_on(kernel, ring->fd);
    wake_on(kernel, kernel->child->pid ? kernel->child->exit_fd : -1);
    wake_on(kernel, bpf ? bpf_capture_fd(bpf) : -1);
    return kernel_records_describe(&kernel->records);
}

static struct error *open_source(struct kernel_source *kernel, bool with_bpf)
{
    const struct record_options *options = kernel->options;
    TRY(proc_check_own());
    with_bpf &= !options->no_stacks;
    /* The command must start, and the rings be emptied, on time even when every CPU is busy. */
    priority_raise();
    TRY(sampling_plan_init(&kernel->plan, options, with_bpf ? 0 : kernel_stack_copy(options)));
    if (options->command.arguments)
        TRY(child_start(kernel->child, &options->command));
    TRY(tracing_data_write(&kernel->plan.list, &kernel->source.tracing_data));
    if (with_bpf)
        TRY(load_bpf(kernel));
    TRY(perf_session_open(&kernel->session, kernel->child->pid, ring_pages(kernel)));
    TRY(connect_events(kernel));
    for (uint32_t i = 0; i < sampled_event_count(&kernel->plan); i++) {
        const struct event_spec *event = &kernel->plan.list.events.items[i];
        vec_push(&kernel->source.events, (struct written_event){.attr = event->attr,
                                                                .name = event->name,
                                                                .group_name = event->group_name,
                                                                .leader = event->leader});
    }
    return NULL;
}

static struct error *create(const struct capture_request *request,
                            const struct capture_method *method, struct capture_source **source)
{
    struct kernel_source *kernel = xmalloc(sizeof *kernel);
    *kernel = (struct kernel_source){
        .source.method = method,
        .options = request->options,
        .child = request->child,
        .session = {.options = request->options, .plan = &kernel->plan},
        .records = {.pipeline = request->pipeline, .session = &kernel->session},
        .epoll_fd = -1,
    };
    struct error *error = open_source(kernel, method == &bpf_method);
    if (error)
        destroy(&kernel->source);
    else
        *source = &kernel->source;
    return error;
}

static struct error *create_with_bpf(const struct capture_request *request,
                                     struct capture_source **source)
{
    TRY(create(request, &bpf_method, source));
    /* Without stacks no program is loaded, so nothing has yet refused an ordinary user. */
    if (!kernel_of(*source)->plan.list.events.items->lost_kernel)
        return NULL;
    destroy(*source);
    *source = NULL;
    return error_new("sampling the kernel needs root; use sudo");
}

static struct error *create_plain(const struct capture_request *request,
                                  struct capture_source **source)
{
    TRY(create(request, &plain_perf_method, source));
    const struct event_spec *first = kernel_of(*source)->plan.list.events.items;
    const struct error *agent = request->agent_refusal;
    bool mentions_agent = agent && record_follows_command(request->options);
    if (request->first_refusal && (first->lost_kernel || !request->options->no_stacks))
        observer_note(request->options->observer,
                      "using plain perf events, so Python frames%s are missing: %s%s%s",
                      first->lost_kernel ? " and time in the kernel" : "",
                      mentions_agent ? agent->cause : "", mentions_agent ? ", and " : "",
                      request->first_refusal->message);
    return NULL;
}

static uint64_t counted_cpu_time(struct capture_source *source)
{
    struct kernel_source *kernel = kernel_of(source);
    uint64_t counted = perf_session_cpu_time(&kernel->session) + kernel->records.exiting_ns;
    return counted - MIN(counted, kernel->records.overrun_ns);
}

static void end_delay(struct capture_source *source)
{
    struct kernel_source *kernel = kernel_of(source);
    perf_session_switch(&kernel->session, ROLE_SAMPLING, true);
    kernel->cpu_time_while_off = counted_cpu_time(source);
    kernel->must_switch_on_again = record_attaches(kernel->options) || kernel->options->delay_ns;
    bool has_run = !record_follows_command(kernel->options) || kernel->options->delay_ns;
    if (kernel->options->off_cpu && kernel->session.bpf && has_run)
        charge_sleepers(kernel->session.bpf, kernel->records.pipeline, kernel->options,
                        kernel->plan.off_cpu, 0);
}

/* Waits that begin in a pause may outlast it, so with those the events run on. */
static void pause_events(struct capture_source *source, bool is_paused)
{
    struct kernel_source *kernel = kernel_of(source);
    if (kernel->options->off_cpu)
        return;
    kernel->session.is_past_exec = true;
    perf_session_switch(&kernel->session, ROLE_SAMPLING, !is_paused);
    kernel->must_switch_on_again = !is_paused;
    uint64_t counted = counted_cpu_time(source);
    kernel->cpu_time_while_off += is_paused ? 0 : counted - kernel->cpu_time_at_pause;
    kernel->cpu_time_at_pause = is_paused ? counted : 0;
}

static void read_targets(struct kernel_source *kernel)
{
    const struct record_options *options = kernel->options;
    SCOPED(vec_deinit) u32_vec ids = {0};
    if (record_watches_cpus(options))
        proc_list_processes(&ids);
    else if (record_attaches(options))
        targets_list_processes(options, 0, &ids);
    vec_append(&ids, options->tids.items, options->tids.count);
    SCOPED(map_deinit) struct map leaders = {0};
    vec_for_each (id, &ids) {
        struct proc_status status = {0};
        error_destroy(proc_read_status((pid_t)*id, &status));
        if (status.pid && !map_insert(&leaders, status.pid)->value++)
            PIPELINE_ADD(kernel->records.pipeline, .kind = CAPTURED_PROCESS,
                         .origin.pid = status.pid);
    }
    SCOPED(vec_deinit) u32_vec tids = {0};
    error_destroy(targets_list_threads(options, &tids));
    vec_for_each (tid, &tids) {
        bool stands_for_process = map_find(&leaders, *tid) || !options->pids.count;
        followed_threads_note(&kernel->records.threads, stands_for_process ? (pid_t)*tid : 0,
                              (pid_t)*tid, 0);
    }
}

static void expect_command(struct kernel_source *kernel)
{
    const struct program *program = &kernel->child->program;
    if (kernel->session.bpf)
        bpf_capture_expect(kernel->session.bpf,
                           *program->interpreter ? program->interpreter : program->path);
    struct record_origin origin = {
        .pid = kernel->child->pid, .tid = kernel->child->pid, .time = monotonic_ns()};
    PIPELINE_ADD(kernel->records.pipeline, .kind = CAPTURED_EXEC, .origin = origin,
                 .comm = "corecut-exec");
}

static struct error *start(struct capture_source *source)
{
    struct kernel_source *kernel = kernel_of(source);
    perf_session_switch(&kernel->session, ROLE_TRACKING, true);
    if (record_follows_command(kernel->options))
        expect_command(kernel);
    else
        read_targets(kernel);
    kernel_records_follow_interpreters(&kernel->records);
    perf_session_switch(&kernel->session, ROLE_COUNTING, true);
    if (!kernel->options->delay_ns)
        end_delay(source);
    return NULL;
}

/* A task that was being born as its parent's events went on may have got its own still off. */
static void switch_on_again(struct kernel_source *kernel)
{
    kernel->must_switch_on_again = false;
    perf_session_switch(&kernel->session, ROLE_TRACKING, true);
    perf_session_switch(&kernel->session, ROLE_COUNTING, true);
    perf_session_switch(&kernel->session, ROLE_SAMPLING, true);
}

/* systemd-run or a container's runtime may move a target to another group at any time. */
static void check_scope(struct kernel_source *kernel)
{
    struct followed_threads *threads = &kernel->records.threads;
    const struct timer_scope *scope = &kernel->session.scope;
    if (scope->kind != TIMER_FOR_GROUPS || kernel->last_pass < kernel->next_scope_check)
        return;
    kernel->next_scope_check = kernel->last_pass + SCOPE_CHECK_NS;
    bool has_left = threads->newest_process && timer_scope_misses(scope, threads->newest_process);
    threads->newest_process = 0;
    for (size_t i = 0; i < MIN(PROCESSES_FOR_A_CHECK, threads->by_tid.count) && !has_left; i++) {
        pid_t pid = followed_threads_next_process(threads);
        has_left = pid && timer_scope_misses(scope, pid);
    }
    if (has_left)
        perf_session_use_spares(&kernel->session);
}

static struct error *poll_rings(struct capture_source *source, uint64_t timeout_ns)
{
    struct kernel_source *kernel = kernel_of(source);
    struct epoll_event events[64];
    uint64_t since = monotonic_ns() - kernel->last_pass;
    if (since < SHORTEST_PASS_NS)
        interrupt_sleep(SHORTEST_PASS_NS - since);
    timeout_ns = dithered_timers_limit_wait(&kernel->records.timers, timeout_ns);
    epoll_wait(kernel->epoll_fd, events, COUNT_OF(events), (int)(timeout_ns / NS_PER_MS));
    kernel->last_pass = monotonic_ns();
    if (kernel->session.bpf)
        bpf_capture_set_python_epoch(kernel->session.bpf, source->python_epoch);
    kernel_records_pass(&kernel->records);
    wakings_attend(&kernel->records.wakings, &kernel->session, kernel->records.pipeline,
                   kernel->records.handed_until);
    if (kernel->must_switch_on_again)
        switch_on_again(kernel);
    check_scope(kernel);
    dithered_timers_change(&kernel->records.timers, kernel->records.handed_until);
    return NULL;
}

static bool may_have_ended_full(const struct perf_session *session)
{
    for (size_t i = 0; i < session->rings.count; i++) {
        const struct session_ring *ring = &session->rings.items[i];
        if (ring->fd >= 0 && ring_kind_at(i) == RING_SAMPLES &&
            ring->latest_batch + PERFDATA_RECORD_LIMIT > ring->ring.size)
            return true;
    }
    return false;
}

/*
 * The kernel announces a loss with the next record, which may never come. Recent kernels also
 * count, and never announce, the ticks that a timer skips when it runs a whole period late.
 */
static void take_totals(struct kernel_source *kernel)
{
    uint64_t lost = 0;
    uint64_t lost_by_timers = 0;
    uint64_t announced = 0;
    for (uint32_t event = 0; event < sampled_event_count(&kernel->plan); event++) {
        struct kernel_totals totals = perf_session_totals(&kernel->session, event);
        if (!event)
            kernel->source.cpu_time = totals.running_ns;
        lost += totals.lost;
        if (attr_is_cpu_clock(&kernel->plan.list.events.items[event].attr))
            lost_by_timers += totals.lost;
        announced += kernel->records.lost.items[event];
    }
    lost -= MIN(lost, announced);
    uint64_t skipped = may_have_ended_full(&kernel->session) ? 0 : MIN(lost, lost_by_timers);
    if (lost > skipped)
        PIPELINE_ADD(kernel->records.pipeline, .kind = CAPTURED_LOST_SAMPLES,
                     .origin.time = monotonic_ns(), .lost_samples = lost - skipped);
    kernel->source.skipped_ticks = skipped;
    if (!kernel->records.sampled_ns)
        return;
    /* A CPU's timer also runs, and skips ticks, for other tasks. */
    const struct perf_event_attr *timer = &kernel->plan.list.events.items->attr;
    uint64_t period = timer->freq ? NS_PER_SECOND / timer->sample_freq : timer->sample_period;
    uint64_t counted = kernel->cpu_time_at_pause ?: counted_cpu_time(&kernel->source);
    counted -= MIN(counted, kernel->cpu_time_while_off);
    kernel->source.cpu_time = MAX(counted, kernel->records.sampled_ns);
    kernel->source.skipped_ticks =
        MIN(skipped, (kernel->source.cpu_time - kernel->records.sampled_ns) / period);
}

static struct error *stop(struct capture_source *source)
{
    struct kernel_source *kernel = kernel_of(source);
    struct kernel_records *records = &kernel->records;
    perf_session_switch(&kernel->session, ROLE_SAMPLING, false);
    perf_session_switch(&kernel->session, ROLE_COUNTING, false);
    kernel_records_pass(records);
    if (records->wakings.since) {
        wakings_stop(&records->wakings, &kernel->session, records->pipeline, records->handed_until);
        kernel_records_pass(records);
    }
    take_totals(kernel);
    if (records->overload.most_halvings)
        observer_note(kernel->options->observer,
                      "the recorder could not keep up, so at times it kept only one sample in %u, "
                      "with as much more weight; a lower -F avoids that",
                      1U << records->overload.most_halvings);
    /* The few that miss their capture for other reasons are counted among the truncated. */
    if (records->without_stacks && bpf_capture_was_crowded(kernel->session.bpf))
        observer_note(kernel->options->observer,
                      "%" PRIu64 " samples have no user stack, as the ring was full; raise -m or "
                      "lower the rate",
                      records->without_stacks);
    return NULL;
}

const struct capture_method bpf_method = {
    .name = "bpf",
    .create = create_with_bpf,
    .start = start,
    .end_delay = end_delay,
    .pause = pause_events,
    .poll = poll_rings,
    .stop = stop,
    .destroy = destroy,
    .counted_cpu_time = counted_cpu_time,
};

const struct capture_method plain_perf_method = {
    .name = "perf",
    .create = create_plain,
    .start = start,
    .end_delay = end_delay,
    .pause = pause_events,
    .poll = poll_rings,
    .stop = stop,
    .destroy = destroy,
    .counted_cpu_time = counted_cpu_time,
};
