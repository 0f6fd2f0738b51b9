#include "record/kernel/perf_session.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/containers/map.h"
#include "events/perf_event.h"
#include "record/targets.h"
#include "sys/cgroup.h"
#include "sys/cpus.h"

enum { ATTACHING_PASSES = 8, MOST_TRACKING_PAGES = 128, SAMPLES_FOR_TRACKING = 4 };

void perf_session_deinit(struct perf_session *session)
{
    vec_for_each (ring, &session->rings)
        perf_ring_deinit(&ring->ring);
    vec_for_each (opened, &session->opened)
        close(opened->fd);
    vec_deinit(&session->opened);
    vec_deinit(&session->rings);
    vec_deinit(&session->online_cpus);
    vec_deinit(&session->sampled_cpus);
    timer_scope_deinit(&session->scope);
}

static struct event_spec *event_at(const struct perf_session *session, uint32_t index)
{
    return &session->plan->list.events.items[index];
}

/* True if the event is sampled by a timer for each CPU, and not by one for each target. */
static bool has_cpu_timers(const struct perf_session *session, uint32_t event)
{
    return session->scope.kind != TIMER_FOR_EACH_TASK && sampling_is_timer(session->plan, event);
}

static struct error *open_in_group(struct event_spec *event, struct perf_target target, int *fd)
{
    struct error *error = perf_event_open(event, target, fd);
    if (!error || !event->weak_group || target.group_fd < 0)
        return error;
    error_destroy(error);
    target.group_fd = -1;
    return perf_event_open(event, target, fd);
}

/* BPF is attached at once, since a new thread inherits the event as it is at that moment. */
static struct error *open_one(struct perf_session *session, struct event_spec *event,
                              struct perf_target target, struct open_event opened)
{
    TRY(open_in_group(event, target, &opened.fd));
    opened.pass = target.tid > 0 && !target.is_cgroup ? session->pass : 0;
    opened.id = perf_event_id(opened.fd);
    vec_push(&session->opened, opened);
    bool takes_samples = opened.role == ROLE_SAMPLING || opened.role == ROLE_SPARE;
    return session->bpf && takes_samples ? bpf_capture_attach(session->bpf, event, opened.fd)
                                         : NULL;
}

/* A thread that blocks on a chosen CPU may wake on another, where this takes no samples. */
static struct error *watch_wakings(struct perf_session *session, struct perf_target target,
                                   uint32_t ring)
{
    struct open_event opened = {.event = session->plan->off_cpu, .ring = ring};
    struct event_spec event = *event_at(session, opened.event);
    event.attr.config = PERF_COUNT_SW_DUMMY;
    return open_one(session, &event, target, opened);
}

static struct error *open_events_on_cpu(struct perf_session *session, struct perf_target target,
                                        uint32_t ring)
{
    int leader_fd = -1;
    for (uint32_t index = 0; index < sampled_event_count(session->plan); index++) {
        struct event_spec *event = event_at(session, index);
        leader_fd = event->leader == index ? -1 : leader_fd;
        if (!event_runs_on(event, target.cpu) || has_cpu_timers(session, index) ||
            index + 1 == session->retired_plus_one)
            continue;
        target.group_fd = leader_fd;
        TRY(open_one(session, event, target, (struct open_event){.event = index, .ring = ring}));
        leader_fd = event->leader == index ? vec_last(&session->opened)->fd : leader_fd;
    }
    return NULL;
}

/* All that are sampled, but for the timers that run for each CPU. */
static struct error *open_events(struct perf_session *session, struct perf_target target)
{
    target.group_fd = -1;
    for (uint32_t place = 0; place < session->online_cpus.count; place++) {
        target.cpu = (int)session->online_cpus.items[place];
        if (u32_vec_contains(&session->sampled_cpus, target.cpu))
            TRY(open_events_on_cpu(session, target, 2 * place + RING_SAMPLES));
        else if (session->plan->off_cpu != NO_OFF_CPU)
            TRY(watch_wakings(session, target, 2 * place + RING_SAMPLES));
    }
    return NULL;
}

static struct error *open_on_cpus(struct perf_session *session, struct event_spec *event,
                                  struct perf_target target, struct open_event opened)
{
    bool is_tracking = opened.role == ROLE_TRACKING;
    target.group_fd = -1;
    for (uint32_t place = 0; place < session->online_cpus.count; place++) {
        target.cpu = (int)session->online_cpus.items[place];
        opened.ring = 2 * place + (is_tracking ? RING_TRACKING : RING_SAMPLES);
        if (is_tracking || u32_vec_contains(&session->sampled_cpus, target.cpu))
            TRY(open_one(session, event, target, opened));
    }
    return NULL;
}

static struct error *open_tracking(struct perf_session *session, struct perf_target target)
{
    struct open_event opened = {.role = ROLE_TRACKING, .event = sampled_event_count(session->plan)};
    return open_on_cpus(session, event_at(session, opened.event), target, opened);
}

/* The time for which a thread's event is running is that thread's CPU time. */
static struct error *open_counter(struct perf_session *session, pid_t tid)
{
    struct open_event opened = {.role = ROLE_COUNTING, .event = sampled_event_count(session->plan)};
    struct event_spec event = *event_at(session, opened.event);
    event.attr.mmap = event.attr.mmap2 = event.attr.comm = event.attr.comm_exec = false;
    event.attr.task = false;
    struct perf_target target = {.tid = tid, .cpu = -1, .group_fd = -1};
    return session->options->cpus ? open_on_cpus(session, &event, target, opened)
                                  : open_one(session, &event, target, opened);
}

static struct error *open_timers(struct perf_session *session, struct perf_target target,
                                 enum event_role role)
{
    for (uint32_t index = 0; index < sampled_event_count(session->plan); index++) {
        if (!has_cpu_timers(session, index))
            continue;
        struct event_spec timer = *event_at(session, index);
        timer.attr.enable_on_exec = false;
        timer.attr.inherit = target.tid > 0 && !target.is_cgroup;
        timer.attr.exclude_idle = true;
        TRY(open_on_cpus(session, &timer, target,
                         (struct open_event){.role = role, .event = index}));
    }
    return NULL;
}

static struct error *open_cpu_timers(struct perf_session *session)
{
    const struct timer_scope *scope = &session->scope;
    struct perf_target every_task = {.tid = -1};
    if (scope->kind != TIMER_FOR_GROUPS)
        return open_timers(session, every_task, ROLE_SAMPLING);
    vec_for_each (folder, &scope->folders) {
        SCOPED_FD int fd = -1;
        TRY(cgroup_open(*folder, &fd));
        TRY(open_timers(session, (struct perf_target){.tid = fd, .is_cgroup = true},
                        ROLE_SAMPLING));
    }
    return scope->spare == TIMER_FOR_WHOLE_CPUS ? open_timers(session, every_task, ROLE_SPARE)
                                                : NULL;
}

/* Only the first pass counts CPU time, as a later one's threads may have inherited a counter. */
static struct error *open_on_thread(struct perf_session *session, pid_t tid)
{
    struct perf_target target = {.tid = tid};
    TRY(open_events(session, target));
    if (session->scope.spare == TIMER_FOR_EACH_TASK)
        TRY(open_timers(session, target, ROLE_SPARE));
    TRY(open_tracking(session, target));
    return session->pass == 1 ? open_counter(session, tid) : NULL;
}

/* One pass. It fails for threads that have ended only if there are no others. */
static struct error *open_on_threads(struct perf_session *session, const u32_vec *tids)
{
    session->pass++;
    vec_for_each (tid, tids) {
        struct error *error = open_on_thread(session, (pid_t)*tid);
        bool has_others = session->opened.count || tid != vec_last(tids);
        if (error && (error->system_error != ESRCH || !has_others))
            return error;
        error_destroy(error);
    }
    return NULL;
}

static struct error *attach(struct perf_session *session)
{
    SCOPED(map_deinit) struct map seen = {0};
    while (session->pass < ATTACHING_PASSES) {
        SCOPED(vec_deinit) u32_vec tids = {0};
        SCOPED(vec_deinit) u32_vec unseen = {0};
        struct error *error = targets_list_threads(session->options, &tids);
        if (error && !session->pass)
            return error;
        error_destroy(error);
        vec_for_each (tid, &tids)
            if (!map_insert(&seen, *tid)->value++)
                vec_push(&unseen, *tid);
        if (!unseen.count)
            break;
        TRY(open_on_threads(session, &unseen));
    }
    return NULL;
}

static struct error *watch_cpus(struct perf_session *session)
{
    const char *cgroups = session->options->cgroups;
    SCOPED(name_list_deinit) name_list folders = {0};
    TRY(cgroups ? cgroups_choose(cgroups, &folders)
                : open_events(session, (struct perf_target){.tid = -1}));
    vec_for_each (folder, &folders) {
        SCOPED_FD int fd = -1;
        TRY(cgroup_open(*folder, &fd));
        TRY(open_events(session, (struct perf_target){.tid = fd, .is_cgroup = true}));
    }
    /* A process may map its code on any CPU and in any group, and then move. */
    return open_tracking(session, (struct perf_target){.tid = -1});
}

/* False if some ring got less than its size. */
static bool try_rings(struct perf_session *session, size_t pages, struct error **error)
{
    size_t sizes[] = {pages, MAX(MIN(pages / SAMPLES_FOR_TRACKING, MOST_TRACKING_PAGES), 1)};
    for (size_t i = 0; i < session->rings.count; i++) {
        struct session_ring *ring = &session->rings.items[i];
        if (ring->fd < 0)
            continue;
        size_t size = sizes[ring_kind_at(i)];
        *error = perf_ring_init(&ring->ring, ring->fd, size);
        if (*error || ring->ring.size < size * getpagesize())
            return false;
    }
    return true;
}

static struct error *share_ring(const struct perf_session *session, const struct open_event *opened)
{
    int ring_fd = session->rings.items[opened->ring].fd;
    return opened->role == ROLE_COUNTING || opened->fd == ring_fd
               ? NULL
               : perf_ring_share(ring_fd, opened->fd);
}

/* Locked memory may be scarce, and the first CPU must not take it all. */
static struct error *map_rings(struct perf_session *session, size_t pages)
{
    for (size_t i = 0; i < 2 * session->online_cpus.count; i++)
        vec_push(&session->rings, (struct session_ring){.fd = -1});
    /* The last event of a ring is a CPU's timer, if it has one, and that outlives any thread. */
    vec_for_each (opened, &session->opened)
        if (opened->role != ROLE_COUNTING &&
            (session->rings.items[opened->ring].fd < 0 || !opened->pass))
            session->rings.items[opened->ring].fd = opened->fd;
    for (struct error *error = NULL; !try_rings(session, pages, &error); pages /= 2) {
        if (pages <= 1)
            return error;
        error_destroy(error);
        vec_for_each (ring, &session->rings)
            perf_ring_deinit(&ring->ring);
    }
    vec_for_each (opened, &session->opened)
        TRY(share_ring(session, opened));
    return NULL;
}

static struct error *open_targets(struct perf_session *session, pid_t command)
{
    const struct record_options *options = session->options;
    if (record_watches_cpus(options))
        return watch_cpus(session);
    for (uint32_t event = 0; event < sampled_event_count(session->plan); event++)
        if (sampling_is_timer(session->plan, event)) {
            timer_scope_choose(&session->scope, options, command, session->bpf != NULL);
            break;
        }
    TRY(record_follows_command(options)
            ? open_on_threads(session, &(u32_vec){.items = &(uint32_t){command}, .count = 1})
            : attach(session));
    session->last_attaching_pass = session->pass;
    return open_cpu_timers(session);
}

struct error *perf_session_open(struct perf_session *session, pid_t command, size_t pages)
{
    cpus_online(&session->online_cpus);
    TRY(cpus_choose(session->options->cpus, &session->sampled_cpus));
    TRY(open_targets(session, command));
    return map_rings(session, pages);
}

static void switch_event(const struct open_event *opened, bool on)
{
    ioctl(opened->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void perf_session_switch(struct perf_session *session, enum event_role role, bool on)
{
    const struct record_options *options = session->options;
    bool waits_for_exec = on && !session->is_past_exec && record_follows_command(options) &&
                          (role != ROLE_SAMPLING || !options->delay_ns);
    session->is_on[role] = on;
    vec_for_each (opened, &session->opened)
        if (opened->role == role && !(waits_for_exec && opened->pass))
            switch_event(opened, on);
}

/* An event hangs up once its thread and all that inherited it have ended. */
static void close_ended_adoptions(struct perf_session *session)
{
    SCOPED(map_deinit) struct map living = {0};
    vec_for_each (opened, &session->opened)
        if (opened->pass > session->last_attaching_pass &&
            !poll(&(struct pollfd){.fd = opened->fd}, 1, 0))
            map_insert(&living, opened->pass);
    size_t kept = 0;
    vec_for_each (opened, &session->opened)
        if (opened->pass <= session->last_attaching_pass || map_find(&living, opened->pass))
            session->opened.items[kept++] = *opened;
        else
            close(opened->fd);
    session->opened.count = kept;
}

void perf_session_adopt(struct perf_session *session, const u32_vec *tids)
{
    close_ended_adoptions(session);
    size_t first = session->opened.count;
    vec_for_each (event, &session->plan->list.events)
        event->attr.enable_on_exec = false;
    error_destroy(open_on_threads(session, tids));
    for (size_t i = first; i < session->opened.count; i++) {
        const struct open_event *opened = &session->opened.items[i];
        error_destroy(share_ring(session, opened));
        if (opened->role < ROLE_SPARE && session->is_on[opened->role])
            switch_event(opened, true);
    }
}

void perf_session_retire(struct perf_session *session, uint32_t event)
{
    session->retired_plus_one = event + 1;
    vec_for_each (opened, &session->opened)
        if (opened->role == ROLE_SAMPLING && opened->event == event) {
            opened->role = ROLE_RETIRED;
            switch_event(opened, false);
        }
}

void perf_session_use_spares(struct perf_session *session)
{
    vec_for_each (opened, &session->opened)
        if (opened->role == ROLE_SAMPLING && !opened->pass) {
            opened->role = ROLE_RETIRED;
            switch_event(opened, false);
        }
    vec_for_each (opened, &session->opened)
        if (opened->role == ROLE_SPARE) {
            opened->role = ROLE_SAMPLING;
            switch_event(opened, session->is_on[ROLE_SAMPLING]);
        }
    session->scope.kind = session->scope.spare;
}

static void add_totals(struct kernel_totals *totals, int fd)
{
    struct {
        uint64_t count, running_ns, lost;
    } values = {0};
    if (read(fd, &values, sizeof values) > 0) {
        totals->running_ns += values.running_ns;
        totals->lost += values.lost;
    }
}

struct kernel_totals perf_session_totals(const struct perf_session *session, uint32_t event)
{
    struct kernel_totals totals = {0};
    vec_for_each (opened, &session->opened)
        if (opened->event == event)
            add_totals(&totals, opened->fd);
    return totals;
}

uint64_t perf_session_cpu_time(const struct perf_session *session)
{
    struct kernel_totals totals = {0};
    vec_for_each (opened, &session->opened)
        if (opened->role == ROLE_COUNTING)
            add_totals(&totals, opened->fd);
    return totals.running_ns;
}
