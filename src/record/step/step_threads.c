#include "record/step/step_threads.h"

#include "base/alloc.h"
#include "events/perf_event.h"
#include "sys/cpus.h"
#include "sys/proc.h"

#define SEARCH_INTERVAL (50 * NS_PER_MS)
#define LONGEST_NEGLECT (50 * NS_PER_MS)

static void add_thread(struct step_threads *threads, pid_t pid, pid_t tid, bool only_if_new)
{
    struct stepped_thread thread = {.pid = pid, .tid = tid, .last_active = monotonic_ns()};
    if (map_find(&threads->known, tid) || !proc_read_stat(pid, tid, &thread.status) ||
        (only_if_new && thread.status.start_ns + proc_tick_ns() < threads->start_ns))
        return;
    /* User time is counted in whole ticks. This head start gives short lives their fair chance. */
    thread.credit_ns = proc_tick_ns() / 2 + random() % threads->period_ns;
    map_insert(&threads->known, tid);
    vec_push(&threads->all, thread);
}

static void watch_forks(struct step_threads *threads, pid_t command)
{
    struct perf_event_attr attr = {.size = sizeof attr,
                                   .type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .inherit = true,
                                   .task = true,
                                   .exclude_kernel = true,
                                   .exclude_hv = true};
    SCOPED(vec_deinit) u32_vec cpus = {0};
    cpus_online(&cpus);
    vec_for_each (cpu, &cpus) {
        /* The ring's mapping keeps the event open. */
        SCOPED_FD int fd = perf_event_try(
            &attr, (struct perf_target){.tid = command, .cpu = (int)*cpu, .group_fd = -1});
        if (fd < 0)
            return;
        struct perf_ring ring = {0};
        if (succeeds(perf_ring_init(&ring, fd, 2)))
            vec_push(&threads->fork_rings, ring);
    }
}

void step_threads_init(struct step_threads *threads, const struct record_options *options,
                       pid_t command, uint64_t period_ns)
{
    *threads = (struct step_threads){
        .options = options, .period_ns = period_ns, .start_ns = clock_ns(CLOCK_BOOTTIME)};
    if (command)
        add_thread(threads, command, command, false);
    if (command && !options->no_inherit)
        watch_forks(threads, command);
    vec_for_each (pid, &options->pids)
        add_thread(threads, *pid, *pid, false);
    vec_for_each (tid, &options->tids) {
        struct proc_status status;
        if (succeeds(proc_read_status(*tid, &status)))
            add_thread(threads, status.pid, *tid, false);
    }
}

static void add_siblings(struct step_threads *threads, pid_t pid)
{
    SCOPED(vec_deinit) u32_vec tids = {0};
    error_destroy(proc_list_threads(pid, &tids));
    vec_for_each (tid, &tids)
        add_thread(threads, pid, *tid, false);
}

void step_threads_find_new(struct step_threads *threads, uint64_t now)
{
    vec_for_each (ring, &threads->fork_rings) {
        for (const struct perf_event_header *record; (record = perf_ring_next(ring));) {
            const pid_t *ids = (const pid_t *)(record + 1); /* pid, parent's, tid, parent's */
            if (record->type == PERF_RECORD_FORK)
                add_thread(threads, ids[0], ids[2], false);
        }
    }
    const struct record_options *options = threads->options;
    if (now < threads->next_search || (options->tids.count && !options->pids.count))
        return;
    bool is_first = !threads->next_search;
    threads->next_search = now + SEARCH_INTERVAL;
    for (size_t i = 0; i < threads->all.count; i++) {
        struct stepped_thread thread = threads->all.items[i];
        if (thread.pid == thread.tid && (!options->no_inherit || is_first))
            add_siblings(threads, thread.pid);
        SCOPED(vec_deinit) u32_vec children = {0};
        if (!options->no_inherit && !threads->fork_rings.count)
            proc_list_children(thread.pid, thread.tid, &children);
        vec_for_each (child, &children)
            add_thread(threads, *child, *child, true);
    }
}

enum turn step_threads_look(struct step_threads *threads, struct stepped_thread *thread,
                            uint64_t now)
{
    if (now < thread->next_look)
        return TURN_NOT_YET;
    uint64_t before = thread->status.user_ns;
    if (!proc_read_stat(thread->pid, thread->tid, &thread->status))
        return TURN_GONE;
    int64_t gained = thread->status.user_ns - MIN(before, thread->status.user_ns);
    threads->user_ns += gained;
    /* What a thread saves up must not all be spent on the next thing that it does. */
    int64_t most = 4 * MAX(threads->period_ns, proc_tick_ns());
    thread->credit_ns = MIN(thread->credit_ns + gained, most);
    if (gained || thread->status.state == 'R')
        thread->last_active = now;
    thread->next_look = now + MIN((now - MIN(now, thread->last_active)) / 4, LONGEST_NEGLECT);
    bool is_due = thread->status.state == 'R' && thread->credit_ns >= (int64_t)threads->period_ns;
    return is_due ? TURN_DUE : TURN_NOT_YET;
}

void step_threads_remove(struct step_threads *threads, struct stepped_thread *thread)
{
    map_remove(&threads->known, thread->tid);
    *thread = threads->all.items[--threads->all.count];
}
