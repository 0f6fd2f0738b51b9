/* Samples processes from outside, by holding each running thread for a moment. */
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "agent/sampler/clocks/perf_clock.h"
#include "base/alloc.h"
#include "events/perf_event.h"
#include "python/interpreter.h"
#include "record/targets.h"
#include "record/watch/watch_source.h"
#include "sys/privileges.h"
#include "target/pause.h"
#include "target/process_tree.h"

/* A hold costs the thread about a hundred microseconds. */
#define USUAL_FREQUENCY 99U
/* A block starts at a high rate, in case it is short, and slows down to this one. */
#define BLOCK_FREQUENCY 199U

struct ptrace_source {
    struct capture_source source;
    const struct record_options *options;
    struct child *child;
    struct watch_source watch;
    struct process_tree tree;
    struct map processes; /* whose CPU time is counted */
};

static struct ptrace_source *ptrace_of(struct capture_source *source)
{
    return (struct ptrace_source *)source;
}

static void destroy(struct capture_source *source)
{
    struct ptrace_source *ptrace = ptrace_of(source);
    watch_deinit(&ptrace->watch);
    process_tree_deinit(&ptrace->tree);
    map_deinit(&ptrace->processes);
    vec_deinit(&source->events);
    free(ptrace);
}

static struct error *check_options(const struct record_options *options)
{
    const struct event_spec *event = record_first_event(options);
    if (record_watches_cpus(options) || options->cpus)
        return error_new("ptrace cannot sample by CPU or control group");
    if (record_wants_hardware(options) || !record_samples_only_clock(options))
        return error_new("ptrace samples only cpu-clock");
    if (event && (event->attr.exclude_user || event->attr.exclude_kernel))
        return error_new("ptrace cannot tell user from kernel time; leave out :u, :k, --all-user "
                         "and --all-kernel");
    if (options->switch_events)
        return error_new("ptrace cannot record --switch-events; use --method bpf or perf");
    TRY(watch_check());
    vec_for_each (pid, &options->pids)
        TRY(pause_check((pid_t)*pid));
    vec_for_each (tid, &options->tids)
        TRY(pause_check((pid_t)*tid));
    return NULL;
}

static bool has_python(pid_t id)
{
    struct python_interpreter found;
    enum python_support support = PYTHON_ABSENT;
    error_destroy(python_locate(id, &found, &support));
    return support == PYTHON_SUPPORTED;
}

static bool lacks_perf_events(void)
{
    struct perf_event_attr trial = perf_clock_attr(NS_PER_MS);
    SCOPED(scoped_close)
    int fd = perf_event_try(&trial, (struct perf_target){.cpu = -1, .group_fd = -1});
    return fd < 0;
}

/* Plain perf events disturb nothing, so they come first where they would show as much. */
static bool is_needed(const struct record_options *options)
{
    if (options->method || options->off_cpu || options->block)
        return true;
    if (!record_attaches(options))
        return lacks_perf_events() && succeeds(pause_check(getpid()));
    SCOPED(vec_deinit) u32_vec ids = {0};
    targets_list_processes(options, 0, &ids);
    vec_append(&ids, options->tids.items, options->tids.count);
    vec_for_each (id, &ids)
        if (!options->no_stacks && has_python((pid_t)*id))
            return true;
    return lacks_perf_events();
}

/* Where Yama allows only ancestors to trace, this admits the recorder's other child too. */
static void admit_watcher(void *context UNUSED)
{
    prctl(PR_SET_PTRACER, getppid());
}

static struct error *open_source(struct ptrace_source *ptrace)
{
    const struct record_options *options = ptrace->options;
    struct child_options command = options->command;
    if (record_follows_command(options))
        command.before_exec = admit_watcher;
    if (command.arguments)
        TRY(child_start(ptrace->child, &command));
    struct watcher_settings *settings = &ptrace->watch.settings;
    targets_list_processes(options, ptrace->child->pid, &settings->pids);
    const struct event_spec *event = record_first_event(options);
    vec_push(&ptrace->source.events,
             (struct written_event){
                 .attr = {.type = PERF_TYPE_SOFTWARE,
                          .size = sizeof(struct perf_event_attr),
                          .config = event ? event->attr.config : PERF_COUNT_SW_CPU_CLOCK,
                          .sample_freq = NS_PER_SECOND / settings->period ?: 1,
                          .freq = 1},
                 .name = event ? event->name : "cpu-clock"});
    return watch_open(&ptrace->watch);
}

/* Off-CPU time counts the holds too, so they are kept rarer there. */
static uint64_t first_period_of(const struct record_options *options, uint64_t period)
{
    uint64_t usual = options->off_cpu ? DEFAULT_FREQUENCY : HIGHEST_WATCH_FREQUENCY;
    return MIN(MAX(record_clock_period(options, usual), NS_PER_SECOND / HIGHEST_WATCH_FREQUENCY),
               period);
}

static struct error *create(const struct capture_request *request, struct capture_source **source)
{
    const struct record_options *options = request->options;
    TRY(check_options(options));
    if (!is_needed(options))
        return error_new("plain perf events will do");
    uint64_t usual = options->block ? BLOCK_FREQUENCY : USUAL_FREQUENCY;
    uint64_t period =
        MAX(record_clock_period(options, usual), NS_PER_SECOND / HIGHEST_WATCH_FREQUENCY);
    struct ptrace_source *ptrace = xmalloc(sizeof *ptrace);
    *ptrace = (struct ptrace_source){
        .source.method = &ptrace_method,
        .options = options,
        .child = request->child,
        .watch = {
            .settings = {.tids = options->tids,
                         .last_id = proc_last_id(),
                         .period = period,
                         .usual_period = MAX(period, NS_PER_SECOND / USUAL_FREQUENCY),
                         .first_period = options->block ? first_period_of(options, period) : 0,
                         .follows_new = !options->no_inherit,
                         .reads_sleepers = options->off_cpu,
                         .holds_runners = true},
            .source = &ptrace->source,
            .pipeline = request->pipeline,
            .observer = options->observer}};
    struct error *error = open_source(ptrace);
    if (error) {
        destroy(&ptrace->source);
        return error;
    }
    const struct error *agent = record_follows_command(options) ? request->agent_refusal : NULL;
    if (request->first_refusal)
        observer_note(options->observer,
                      "sampling with ptrace at %.0f Hz, which holds each running thread for a "
                      "moment (%s%s%s); root%s would add kernel frames and hold nothing%s",
                      1e9 / (double)period, request->first_refusal->cause, agent ? ", and " : "",
                      agent ? agent->message : "", geteuid() ? "" : " with BPF", way_to_root());
    *source = &ptrace->source;
    return NULL;
}

/* The watcher runs during a delay too, to follow the children that are born meanwhile. */
static struct error *start(struct capture_source *source)
{
    struct ptrace_source *ptrace = ptrace_of(source);
    vec_for_each (pid, &ptrace->watch.settings.pids)
        map_insert(&ptrace->processes, *pid);
    /* The memory agent may speak before the watcher does. */
    if (ptrace->options->block)
        PIPELINE_ADD(ptrace->watch.pipeline, .kind = CAPTURED_PROCESS,
                     .origin.pid = (pid_t)*ptrace->options->pids.items);
    watch_start(&ptrace->watch);
    return NULL;
}

static void drain(struct ptrace_source *ptrace)
{
    watch_deliver(&ptrace->watch, UINT64_MAX);
    ptrace->source.cpu_time = ptrace->watch.sampled_time;
    for (struct process_change change; pipeline_take_change(ptrace->watch.pipeline, &change);)
        if (change.is_gone)
            map_remove(&ptrace->processes, change.pid);
        else
            map_insert(&ptrace->processes, change.pid);
}

static struct error *poll_watcher(struct capture_source *source, uint64_t timeout_ns)
{
    struct ptrace_source *ptrace = ptrace_of(source);
    /* Samples are taken in at once, since a process's mappings can only be read while it lives. */
    struct pollfd waits[] = {
        {.fd = ptrace->watch.socket, .events = POLLIN},
        {.fd = ptrace->child->pid ? ptrace->child->exit_fd : -1, .events = POLLIN}};
    ppoll(waits, COUNT_OF(waits),
          &(struct timespec){.tv_nsec = (long)MIN(timeout_ns, NS_PER_SECOND - 1)}, NULL);
    watch_receive(&ptrace->watch);
    drain(ptrace);
    return ptrace->watch.has_ended ? error_new("the process that watches the targets was killed")
                                   : NULL;
}

static struct error *stop(struct capture_source *source)
{
    watch_stop(&ptrace_of(source)->watch);
    drain(ptrace_of(source));
    return NULL;
}

static uint64_t counted_cpu_time(struct capture_source *source)
{
    struct ptrace_source *ptrace = ptrace_of(source);
    if (ptrace->options->no_inherit || ptrace->options->tids.count)
        return 0;
    const struct child *command =
        record_follows_command(ptrace->options) ? ptrace->child : &(struct child){.ended = true};
    return process_tree_cpu_time(&ptrace->tree, command, &ptrace->processes);
}

const struct capture_method ptrace_method = {
    .name = "ptrace",
    .create = create,
    .start = start,
    .poll = poll_watcher,
    .stop = stop,
    .destroy = destroy,
    .counted_cpu_time = counted_cpu_time,
};
