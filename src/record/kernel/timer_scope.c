#include "record/kernel/timer_scope.h"

#include <sched.h>

#include "base/alloc.h"
#include "base/containers/map.h"
#include "base/text.h"
#include "events/perf_event.h"
#include "record/targets.h"
#include "sys/cgroup.h"
#include "sys/proc.h"

/* Whether events may be opened on this group, or on whole CPUs for NULL. None is started. */
static bool may_watch(const char *folder)
{
    SCOPED_FD int group_fd = -1;
    if (folder)
        error_destroy(cgroup_open(folder, &group_fd));
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .disabled = true};
    struct perf_target target = {
        .tid = group_fd, .cpu = sched_getcpu(), .group_fd = -1, .is_cgroup = folder != NULL};
    SCOPED_FD int fd = perf_event_try(&attr, target);
    return fd >= 0;
}

static void forget_groups(struct timer_scope *scope)
{
    name_list_deinit(&scope->names);
    name_list_deinit(&scope->folders);
}

/* Finds the outermost groups of these threads. Returns how many they are in, or 0 for failure. */
static size_t find_groups(struct timer_scope *scope, const u32_vec *tids)
{
    SCOPED(name_list_deinit) name_list seen = {0};
    vec_for_each (tid, tids) {
        SCOPED_FREE char *name = cgroup_name_of((pid_t)*tid);
        bool is_new = name != NULL;
        vec_for_each (known, &seen)
            is_new = is_new && !text_equals(*known, name);
        if (!is_new)
            continue;
        SCOPED_FREE char *folder = cgroup_find_folder(name, (pid_t)*tid);
        if (!proc_is_running_code((pid_t)*tid))
            continue;
        if (!folder || !may_watch(folder))
            return 0;
        vec_push(&seen, xstrdup(name));
        cgroups_add_outermost(&scope->names, name);
        cgroups_add_outermost(&scope->folders, folder);
    }
    return seen.count;
}

/* The second round moves the children that were born during the first. */
static bool move_targets(const struct temporary_cgroup *group, const struct record_options *options,
                         pid_t command)
{
    SCOPED(map_deinit) struct map moved = {0};
    for (int round = 0; round < 2; round++) {
        SCOPED(vec_deinit) u32_vec pids = {0};
        targets_list_processes(options, command, &pids);
        vec_for_each (pid, &pids)
            if (!map_insert(&moved, *pid)->value++ && !temporary_cgroup_add(group, (pid_t)*pid) &&
                proc_is_alive((pid_t)*pid))
                return false;
    }
    return true;
}

/* Gives the processes, which share one group, a temporary one inside it. */
static bool set_apart(struct timer_scope *scope, const struct record_options *options,
                      pid_t command)
{
    struct temporary_cgroup *group = &scope->temporary;
    if (!temporary_cgroup_create(group, scope->folders.items[0]) || !may_watch(group->folder) ||
        !move_targets(group, options, command)) {
        temporary_cgroup_deinit(group);
        return false;
    }
    const char *outer = scope->names.items[0];
    char *name =
        xasprintf("%s/%s", text_equals(outer, "/") ? "" : outer, text_base_name(group->folder));
    forget_groups(scope);
    vec_push(&scope->names, name);
    vec_push(&scope->folders, xstrdup(group->folder));
    return true;
}

void timer_scope_choose(struct timer_scope *scope, const struct record_options *options,
                        pid_t command, bool has_bpf)
{
    if (record_watches_cpus(options) || options->no_inherit || !may_watch(NULL))
        return;
    SCOPED(vec_deinit) u32_vec tids = {0};
    error_destroy(targets_list_threads(options, &tids));
    if (record_follows_command(options))
        vec_push(&tids, command);
    scope->kind = scope->spare = has_bpf ? TIMER_FOR_WHOLE_CPUS : TIMER_FOR_EACH_TASK;
    size_t groups = find_groups(scope, &tids);
    /* BPF can share a group with other tasks, so it moves a target only away from the idle task. */
    bool wants_apart = groups == 1 && !options->tids.count &&
                       (!has_bpf || cgroup_is_root(scope->folders.items[0]));
    if ((wants_apart && set_apart(scope, options, command)) || (groups && has_bpf))
        scope->kind = TIMER_FOR_GROUPS;
}

bool timer_scope_misses(const struct timer_scope *scope, pid_t tid)
{
    SCOPED_FREE char *name = cgroup_name_of(tid);
    vec_for_each (outer, &scope->names)
        if (!name || cgroup_lies_within(name, *outer))
            return false;
    /* Version 1 of control groups shows every exiting thread in the root group. */
    return proc_is_running_code(tid);
}

void timer_scope_deinit(struct timer_scope *scope)
{
    temporary_cgroup_deinit(&scope->temporary);
    forget_groups(scope);
}
