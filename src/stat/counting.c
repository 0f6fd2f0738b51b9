#include "stat/counting.h"

#include "base/alloc.h"
#include "record/targets.h"
#include "sys/cgroup.h"
#include "sys/cpus.h"
#include "sys/proc.h"
#include "target/run.h"

#define LOOK_EVERY_NS (50 * NS_PER_MS)
/* It is short, since counting goes on until the command has ended. */
#define PATIENCE_NS NS_PER_SECOND

struct run {
    const struct counting *counting;
    const struct record_options *options;
    struct target_run target;
    struct counters counters;
    bool uses_rusage;  /* the kernel refuses perf events */
    u32_vec tids;      /* of -p and -t */
    name_list threads; /* their labels, with `per_thread` */
    uint64_t start, intervals;
    uint64_t on_since; /* 0 while the counters are off */
    uint64_t on_ns;    /* before that, since the last tally */
};

static void run_deinit(struct run *run)
{
    counters_deinit(&run->counters);
    vec_deinit(&run->tids);
    name_list_deinit(&run->threads);
    child_deinit(&run->target.child);
}

static struct error *add_cpus(struct run *run)
{
    const char *group = run->options->cgroups;
    SCOPED(vec_deinit) u32_vec cpus = {0};
    SCOPED_FD int group_fd = -1;
    SCOPED(name_list_deinit) name_list folders = {0};
    TRY(group ? cgroups_choose(group, &folders) : NULL);
    if (folders.count > 1)
        return error_usage("stat counts in one control group; run it once for each");
    TRY(cpus_choose(run->options->cpus, &cpus));
    if (group)
        TRY(cgroup_open(folders.items[0], &group_fd));
    vec_for_each (cpu, &cpus)
        TRY(counters_add_place(
            &run->counters,
            (struct perf_target){.tid = group_fd, .cpu = *cpu, .is_cgroup = group}));
    return NULL;
}

static struct error *add_places(struct run *run)
{
    const struct record_options *options = run->options;
    if (record_follows_command(options))
        return counters_add_place(&run->counters,
                                  (struct perf_target){.tid = run->target.child.pid, .cpu = -1});
    if (!record_attaches(options))
        return add_cpus(run);
    if (options->cpus)
        return error_usage("stat counts in processes or on CPUs; leave out -C, or -p and -t");
    TRY(targets_list_threads(options, &run->tids));
    vec_for_each (tid, &run->tids) {
        char comm[COMM_SIZE];
        if (run->counting->per_thread)
            vec_push(&run->threads,
                     xasprintf("%s-%u", proc_read_comm((pid_t)*tid, comm) ? comm : "", *tid));
        TRY(counters_add_place(&run->counters, (struct perf_target){.tid = *tid, .cpu = -1}));
    }
    return NULL;
}

/* The count in what wait4 gives any parent, or -1 for an event that is no part of that. */
static double count_in_rusage(const struct event_spec *event, const struct rusage *usage)
{
    if (event->attr.type != PERF_TYPE_SOFTWARE || event->has_modes)
        return -1;
    switch (event->attr.config) {
    case PERF_COUNT_SW_TASK_CLOCK:
    case PERF_COUNT_SW_CPU_CLOCK:
        return (double)(timeval_ns(usage->ru_utime) + timeval_ns(usage->ru_stime));
    case PERF_COUNT_SW_CONTEXT_SWITCHES:
        return (double)(usage->ru_nvcsw + usage->ru_nivcsw);
    case PERF_COUNT_SW_PAGE_FAULTS:
        return (double)(usage->ru_minflt + usage->ru_majflt);
    case PERF_COUNT_SW_PAGE_FAULTS_MIN:
        return (double)usage->ru_minflt;
    case PERF_COUNT_SW_PAGE_FAULTS_MAJ:
        return (double)usage->ru_majflt;
    default:
        return -1;
    }
}

static bool rusage_will_do(const struct run *run)
{
    if (!record_follows_command(run->options) || run->counting->interval_ns ||
        run->options->no_inherit || run->options->delay_ns || run->options->control)
        return false;
    vec_for_each (event, &run->options->events->events)
        if (event->attr.type != EVENT_TYPE_TOOL &&
            count_in_rusage(event, &run->target.child.usage) < 0)
            return run->counting->events_are_default;
    return true;
}

static struct error *open_counters(struct run *run)
{
    struct error *error = add_places(run);
    if (!error || !perf_error_is_refusal(error) || !rusage_will_do(run))
        return error;
    observer_note(run->options->observer, "counting only what getrusage reports: %s",
                  error->message);
    error_destroy(error);
    run->uses_rusage = true;
    return NULL;
}

static struct count whole_count(double value, uint64_t ns)
{
    return value < 0
               ? (struct count){0}
               : (struct count){
                     .value = value, .enabled_ns = ns, .running_ns = ns, .is_supported = true};
}

static struct count count_of_tool(enum tool_event tool, const struct counted_interval *tally)
{
    if (tool != TOOL_DURATION_TIME && !tally->has_times)
        return (struct count){.is_supported = true};
    uint64_t ns = tool == TOOL_DURATION_TIME ? tally->elapsed_ns
                  : tool == TOOL_USER_TIME   ? tally->user_ns
                                             : tally->system_ns;
    return whole_count((double)ns, tally->elapsed_ns);
}

static struct error *tally_thread(struct run *run, struct counted_interval tally)
{
    const struct event_list *list = run->options->events;
    const struct rusage *usage = &run->target.child.usage;
    SCOPED_FREE struct count *counts = xcalloc(list->events.count, sizeof *counts);
    counters_read(&run->counters, tally.tid, counts);
    tally.counts = counts;
    for (size_t i = 0; i < list->events.count; i++) {
        const struct event_spec *event = &list->events.items[i];
        if (event->attr.type == EVENT_TYPE_TOOL)
            counts[i] = count_of_tool(event->attr.config, &tally);
        else if (run->uses_rusage)
            counts[i] = whole_count(count_in_rusage(event, usage), tally.elapsed_ns);
    }
    return run->counting->take_tally(run->counting->context, &tally);
}

/* Only the time for which the counters were on has elapsed, so that rates are right. */
static struct error *take_tally(struct run *run)
{
    const struct counting *counting = run->counting;
    const struct rusage *usage = &run->target.child.usage;
    uint64_t now = monotonic_ns();
    struct counted_interval tally = {
        .elapsed_ns = run->on_ns + (run->on_since ? now - run->on_since : 0),
        .end_ns = now - MIN(now, run->start),
        .has_times = run->target.child.ended && record_follows_command(run->options) &&
                     !counting->interval_ns,
        .user_ns = timeval_ns(usage->ru_utime),
        .system_ns = timeval_ns(usage->ru_stime),
    };
    run->on_ns = 0;
    run->on_since = run->on_since ? now : 0;
    if (!counting->per_thread)
        TRY(tally_thread(run, tally));
    for (size_t i = 0; i < run->threads.count; i++) {
        tally.thread = run->threads.items[i];
        tally.tid = (pid_t)run->tids.items[i];
        TRY(tally_thread(run, tally));
    }
    return counting->interval_ns ? counting->end_interval(counting->context) : NULL;
}

static struct error *turn_counters(void *context, bool on)
{
    struct run *run = context;
    counters_switch(&run->counters, on);
    uint64_t now = monotonic_ns();
    run->on_ns += on ? 0 : now - run->on_since;
    run->on_since = on ? now : 0;
    return NULL;
}

static bool has_all_intervals(const struct run *run)
{
    return run->intervals && run->intervals == run->counting->most_intervals;
}

static struct error *sleep_through(void *context, uint64_t timeout_ns)
{
    struct target_run *target = &((struct run *)context)->target;
    target_run_sleep(target, target->child.pid ? timeout_ns : MIN(timeout_ns, LOOK_EVERY_NS));
    return NULL;
}

static struct error *tally_interval(void *context, uint64_t now UNUSED, bool ends_interval)
{
    struct run *run = context;
    run->intervals += ends_interval;
    if (has_all_intervals(run))
        run->target.ends_at = 0;
    return ends_interval ? take_tally(run) : NULL;
}

struct error *counting_add_usual_events(const struct record_options *options, uint64_t detail)
{
    static const char *const details[] = {
        "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
        ("L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,"
         "iTLB-load-misses"),
        "L1-dcache-prefetches,L1-dcache-prefetch-misses",
    };
    struct event_list *list = options->events;
    if (!list->events.count) {
        TRY(event_list_parse(list, record_watches_cpus(options) ? "cpu-clock" : "task-clock"));
        TRY(event_list_parse(list, "context-switches,cpu-migrations,page-faults,cycles,"
                                   "instructions,branches,branch-misses"));
    }
    for (size_t level = 0; level < MIN(detail, COUNT_OF(details)); level++)
        TRY(event_list_parse(list, details[level]));
    return NULL;
}

struct error *counting_run(const struct counting *counting, int *status)
{
    const struct record_options *options = counting->options;
    SCOPED(run_deinit) struct run run = {.counting = counting, .options = options};
    run.counters = (struct counters){
        .list = options->events,
        .inherit = !options->no_inherit,
        .start_on_exec = record_follows_command(options) && !options->delay_ns,
        .unscaled = counting->unscaled,
        .observer = counting->events_are_default ? NULL : options->observer,
    };
    run.target = (struct target_run){.delay_ns = options->delay_ns,
                                     .duration_ns = options->duration_ns,
                                     .interval_ns = counting->interval_ns,
                                     .patience_ns = PATIENCE_NS,
                                     .wait = sleep_through,
                                     .tick = tally_interval,
                                     .turn = turn_counters,
                                     .context = &run,
                                     .control = options->control};
    /* A command alone decides how long to count. */
    if (options->command.arguments) {
        run.target.grace_ns = GRACE_UNLIMITED;
        TRY(child_start(&run.target.child, &options->command));
    } else {
        run.target.pids = options->pids;
        run.target.tids = options->tids;
    }
    TRY(open_counters(&run));
    run.on_since = options->delay_ns ? 0 : monotonic_ns();
    if (!run.counters.start_on_exec && !options->delay_ns)
        counters_switch(&run.counters, true);
    TRY(target_run_start(&run.target));
    run.start = run.on_since ?: run.target.started;
    TRY(target_run_loop(&run.target));
    *status = target_run_end(&run.target);
    return has_all_intervals(&run) ? NULL : take_tally(&run);
}

struct error *counting_run_shell(const struct record_options *options, const char *line,
                                 int *status)
{
    SCOPED(child_deinit) struct child shell = {0};
    TRY(child_start(
        &shell, &(struct child_options){.arguments = (const char *[]){"/bin/sh", "-c", line, NULL},
                                        .keep_root = options->command.keep_root}));
    TRY(child_release(&shell));
    *status = child_wait(&shell);
    return NULL;
}
