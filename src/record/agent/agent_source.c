/* Samples a command from inside, which needs no privilege at all. */
#include <unistd.h>

#include "agent/sampler/clocks/perf_clock.h"
#include "base/alloc.h"
#include "events/perf_event.h"
#include "inject/preload.h"
#include "record/agent/agent_reader.h"
#include "record/capture.h"
#include "record/memory/memory_capture.h"
#include "sys/privileges.h"
#include "sys/users.h"
#include "target/process_tree.h"

/* A signal costs far more than a sample in the kernel. This is near the tick's rate, not on it. */
#define AGENT_FREQUENCY 251U
#define HIGHEST_FREQUENCY 10000U
#define DRAIN_INTERVAL (20 * NS_PER_MS)
/* Reading the tree of processes between segments takes at most one part in so many of the time. */
#define COUNTING_SHARE 500

extern const struct embedded_file sampler_agent, sampler_with_memory_agent;

struct agent_source {
    struct capture_source source;
    const struct observer *observer;
    struct child *child;
    struct preload preload;
    struct agent_channel channel;
    struct agent_reader reader;
    struct watch_source watch; /* for off-CPU time */
    struct user user;          /* the command's, where that is not ours */
    struct process_tree tree;
    uint64_t counted_time, next_count;
    int perf_fd;
};

static struct error *check_options(const struct record_options *options)
{
    if (!record_follows_command(options) || !options->command.arguments)
        return error_new("the agent can only enter a command that corecut starts");
    if (options->branch_sample_type || !record_samples_only_clock(options))
        return error_new("the agent samples only cpu-clock");
    if (options->switch_events)
        return error_new("the agent cannot record --switch-events; use --method bpf or perf");
    if (options->off_cpu)
        TRY(watch_check());
    if (record_clock_period(options, AGENT_FREQUENCY) < NS_PER_SECOND / HIGHEST_FREQUENCY)
        return error_new("the agent samples at up to %u Hz", HIGHEST_FREQUENCY);
    SCOPED_FREE char *obstacle = preload_obstacle(options->command.arguments[0]);
    return obstacle ? error_new("the agent cannot load, since %s", obstacle) : NULL;
}

/* The kernel's coarse clock moves once a tick. */
static uint64_t tick_length(void)
{
    struct timespec step = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &step);
    return MAX(step.tv_nsec, 1);
}

static struct error *open_channel(struct agent_source *agent, const struct record_options *options)
{
    const struct event_spec *event = record_first_event(options);
    struct channel_settings settings = agent_channel_settings(options);
    settings.period = record_clock_period(options, AGENT_FREQUENCY);
    settings.tick = tick_length();
    settings.reads_sleepers = options->off_cpu;
    settings.skip_user = event && event->attr.exclude_user;
    settings.skip_kernel = event && event->attr.exclude_kernel;
    if (agent->reader.memory)
        memory_capture_describe(agent->reader.memory, &settings);
    /* It stays open: the kernel takes milliseconds over the first event, and no target should. */
    struct perf_event_attr trial = perf_clock_attr(settings.period);
    agent->perf_fd = perf_event_try(&trial, (struct perf_target){.cpu = -1, .group_fd = -1});
    settings.use_perf_clock = agent->perf_fd >= 0 && !settings.skip_user;

    struct written_event written = {
        .attr = {.type = PERF_TYPE_SOFTWARE,
                 .size = sizeof written.attr,
                 .config = event ? event->attr.config : PERF_COUNT_SW_CPU_CLOCK,
                 .sample_freq = NS_PER_SECOND / settings.period ?: 1,
                 .freq = 1,
                 .exclude_user = settings.skip_user,
                 .exclude_kernel = settings.skip_kernel},
        .name = event ? event->name : "cpu-clock"};
    vec_push(&agent->source.events, written);
    return agent_channel_open(&agent->channel, &settings);
}

static struct error *start_command(struct agent_source *agent, const struct record_options *options)
{
    TRY(preload_init(&agent->preload,
                     options->memory ? &sampler_with_memory_agent : &sampler_agent));
    preload_adapt_to(&agent->preload, options->command.arguments[0]);
    if (options->memory)
        preload_put_first(&agent->preload);
    preload_set_variable(&agent->preload, CHANNEL_VARIABLE, agent->channel.memory.address);
    struct child_options command = options->command;
    command.environment = (const char *const *)agent->preload.environment.items;
    TRY(child_start(agent->child, &command));
    if (agent->child->uid != geteuid())
        invoking_user_find(&agent->user);
    error_destroy(shared_memory_give(&agent->channel.memory, agent->child->uid));
    agent->reader.command_pid = agent->child->pid;
    if (options->no_inherit)
        agent->channel.shared->settings.only_pid = agent->child->pid;
    return NULL;
}

static struct error *watch_sleepers(struct agent_source *agent,
                                    const struct capture_request *request)
{
    const struct record_options *options = request->options;
    if (!options->off_cpu)
        return NULL;
    uint64_t period = MAX(agent->channel.settings.period, NS_PER_SECOND / HIGHEST_WATCH_FREQUENCY);
    agent->watch = (struct watch_source){
        .settings = {.last_id = proc_last_id(),
                     .period = period,
                     .usual_period = MAX(period, NS_PER_SECOND / AGENT_FREQUENCY),
                     .follows_new = !options->no_inherit,
                     .reads_sleepers = true},
        .source = &agent->source,
        .pipeline = request->pipeline,
        .observer = options->observer};
    vec_push(&agent->watch.settings.pids, agent->child->pid);
    agent->reader.vouches_for_pids = agent->child->uid == geteuid();
    return watch_open(&agent->watch);
}

static void announce(const struct agent_source *agent, const struct error *refusal)
{
    if (!refusal)
        return;
    uint64_t period = agent->channel.settings.period;
    uint64_t achieved = agent->perf_fd < 0 ? MAX(period, agent->channel.settings.tick) : period;
    bool is_slowed = achieved > period || period == NS_PER_SECOND / AGENT_FREQUENCY;
    observer_note(agent->observer,
                  "sampling with the in-process agent at %.0f Hz (%s); root%s would add kernel "
                  "frames%s%s",
                  1e9 / achieved, refusal->cause, geteuid() ? "" : " with BPF",
                  is_slowed ? " and the full rate" : "", way_to_root());
}

static void agent_destroy(struct capture_source *source)
{
    struct agent_source *agent = (struct agent_source *)source;
    watch_deinit(&agent->watch);
    agent_reader_deinit(&agent->reader);
    agent_channel_deinit(&agent->channel);
    preload_deinit(&agent->preload);
    process_tree_deinit(&agent->tree);
    user_deinit(&agent->user);
    scoped_close(&agent->perf_fd);
    vec_deinit(&source->events);
    free(agent);
}

static struct error *agent_create(const struct capture_request *request,
                                  struct capture_source **source)
{
    const struct record_options *options = request->options;
    TRY(check_options(options));
    struct agent_source *agent = xmalloc(sizeof *agent);
    *agent = (struct agent_source){.source = {.method = &agent_method},
                                   .observer = options->observer,
                                   .child = request->child,
                                   .reader = {.pipeline = request->pipeline,
                                              .channel = &agent->channel,
                                              .memory = request->memory,
                                              .watch = &agent->watch}};
    struct error *error = open_channel(agent, options) ?: start_command(agent, options) ?: watch_sleepers(agent, request);
    if (error) {
        agent_destroy(&agent->source);
        return error;
    }
    announce(agent, request->first_refusal);
    *source = &agent->source;
    return NULL;
}

static struct error *agent_start(struct capture_source *source)
{
    struct agent_source *agent = (struct agent_source *)source;
    agent->reader.time = monotonic_ns();
    watch_start(&agent->watch);
    return NULL;
}

/* The command can name any file or process in the channel, so it gets no more than its rights. */
static void drain(struct agent_source *agent, bool is_last)
{
    SCOPED_USER_LOAN(&agent->user, LOAN_FILES_AND_PROCESSES);
    agent->reader.command_cpu_time = command_cpu_time(agent->child);
    agent->channel.shared->python_epoch = agent->source.python_epoch;
    agent_reader_drain(&agent->reader, is_last);
    agent->source.in_step_time = agent->reader.rhythms.in_step_time;
}

static uint64_t agent_counted_cpu_time(struct capture_source *source)
{
    struct agent_source *agent = (struct agent_source *)source;
    if (agent->channel.shared->settings.only_pid)
        return 0;
    uint64_t in_tree = process_tree_cpu_time(&agent->tree, agent->child, &agent->reader.processes);
    /* The tree misses short-lived processes that none of its members waits for. */
    agent->counted_time = MAX(agent->counted_time, MAX(in_tree, agent->reader.exited_cpu_time));
    return agent->counted_time;
}

static struct error *agent_poll(struct capture_source *source, uint64_t timeout_ns)
{
    struct agent_source *agent = (struct agent_source *)source;
    child_wait_for(agent->child, MIN(timeout_ns, DRAIN_INTERVAL));
    drain(agent, false);
    source->cpu_time = agent->reader.sampled_time;
    /* An orphan without the agent counts only as far as it was last read, so read it often. */
    process_tree_follow_orphans(&agent->tree, agent->child);
    if (monotonic_ns() >= agent->next_count) {
        uint64_t before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        agent_counted_cpu_time(source);
        uint64_t cost = clock_ns(CLOCK_THREAD_CPUTIME_ID) - before;
        agent->next_count = monotonic_ns() + cost * COUNTING_SHARE;
    }
    return NULL;
}

static void note_what_was_missed(const struct agent_source *agent)
{
    uint64_t clockless = agent->channel.shared->clockless_threads;
    if (agent->child->ended && !agent->reader.has_heard)
        observer_note(agent->observer, "the agent did not start in the command, so nothing was "
                                       "sampled; try --method perf, or record as root");
    else if (clockless)
        observer_note(agent->observer,
                      "%ju threads got no timer and were not sampled; raise ulimit -i",
                      (uintmax_t)clockless);
}

static struct error *agent_stop(struct capture_source *source)
{
    struct agent_source *agent = (struct agent_source *)source;
    shared_memory_stop(&agent->channel.memory);
    watch_stop(&agent->watch);
    drain(agent, false);
    /* Once more, to find the ends of the processes that were new just now. */
    drain(agent, true);
    source->cpu_time = agent->reader.sampled_time;
    note_what_was_missed(agent);
    return NULL;
}

const struct capture_method agent_method = {
    .name = "agent",
    .create = agent_create,
    .start = agent_start,
    .poll = agent_poll,
    .stop = agent_stop,
    .destroy = agent_destroy,
    .counted_cpu_time = agent_counted_cpu_time,
};
