#include "record/kernel/bpf_capture.h"

#include "base/alloc.h"
#include "base/containers/map.h"
#include "record/targets.h"
#include "sys/cgroup.h"
#include "sys/cpus.h"
#include "sys/proc.h"
#include "target/memory.h"

/* The threads that -p, -t or -G name. */
static void find_targets(const struct record_options *options, struct map *targets)
{
    SCOPED(vec_deinit) u32_vec tids = {0};
    SCOPED(name_list_deinit) name_list groups = {0};
    error_destroy(targets_list_threads(options, &tids));
    if (options->cgroups)
        error_destroy(cgroups_choose(options->cgroups, &groups));
    vec_for_each (group, &groups)
        cgroup_list_threads(*group, &tids);
    vec_for_each (tid, &tids)
        map_insert(targets, *tid);
}

static bool ran_last_on(const u32_vec *cpus, uint32_t tid)
{
    struct proc_stat status;
    return proc_read_stat((pid_t)tid, (pid_t)tid, &status) && u32_vec_contains(cpus, status.cpu);
}

/* Should the thread wake meanwhile, the record of that ends this wait, or replaces its stack. */
static void charge(struct pipeline *pipeline, const struct sleeping_thread *thread, uint32_t event,
                   char stack[CAPTURE_STACK_LIMIT])
{
    pid_t pid = (pid_t)thread->pid;
    struct user_state state = {.registers = registers_from_pt_regs(thread->registers)};
    uint64_t sp = state.registers.values[REGISTER_SP];
    struct target_memory memory = memory_of_process(pid);
    size_t size =
        memory_read_some(&memory, stack, MIN(thread->stack_top - sp, CAPTURE_STACK_LIMIT), sp);
    state.stacks[0] = (struct stack_copy){.address = sp, .bytes = stack, .size = size};
    pipeline_add_sample(pipeline, &(struct raw_sample){
                                      .origin = {.event = event,
                                                 .pid = pid,
                                                 .tid = (int32_t)thread->tid,
                                                 .time = thread->since ?: monotonic_ns()},
                                      .misc = PERF_RECORD_MISC_KERNEL,
                                      .ip = thread->kernel_frames[0],
                                      .kernel_frames = thread->kernel_frames,
                                      .kernel_depth = thread->kernel_depth,
                                      .user = &state,
                                      .thread_pointer = thread->thread_pointer,
                                      .starts_wait = true,
                                  });
}

void charge_sleepers(struct bpf_capture *bpf, struct pipeline *pipeline,
                     const struct record_options *options, uint32_t event, uint64_t until)
{
    SCOPED(map_deinit) struct map targets = {0};
    SCOPED(vec_deinit) u32_vec cpus = {0};
    SCOPED(buffer_deinit) struct buffer list = {0};
    SCOPED_FREE char *stack = xmalloc(CAPTURE_STACK_LIMIT);
    bool takes_all = until || (!record_attaches(options) && !options->cgroups);
    if (!takes_all)
        find_targets(options, &targets);
    error_destroy(cpus_choose(options->cpus, &cpus));
    bpf_capture_list_sleepers(bpf, until, &list);
    struct sleeping_thread *threads = (void *)list.data;
    size_t count = list.size / sizeof *threads;
    if (count)
        qsort(threads, count, sizeof *threads, compare_u32);
    for (size_t i = 0; i < count; i++) {
        uint32_t tid = threads[i].tid;
        if (tid && threads[i].kernel_depth && (takes_all || map_find(&targets, tid)) &&
            (!options->cpus || ran_last_on(&cpus, tid)))
            charge(pipeline, &threads[i], event, stack);
    }
}
