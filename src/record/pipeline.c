#include "record/pipeline.h"

#include <errno.h>
#include <signal.h>

#include "base/alloc.h"
#include "python/remote.h"
#include "record/block.h"
#include "record/stalls/loop_step.h"
#include "record/stalls/stalls.h"
#include "sys/proc.h"

#define SWEEPS_BETWEEN_SEARCHES 5 /* for threads whose exit was missed */

void pipeline_init(struct pipeline *pipeline, const struct record_options *options,
                   const struct record_output *output, struct record_summary *summary)
{
    *pipeline =
        (struct pipeline){.writer = {.tasks = &pipeline->tasks, .kernel = &pipeline->kernel},
                          .options = options,
                          .output = output,
                          .summary = summary};
    task_table_init(&pipeline->tasks, options->observer);
}

void pipeline_deinit(struct pipeline *pipeline)
{
    segment_writer_clear(&pipeline->writer);
    kernel_code_deinit(&pipeline->kernel);
    task_table_deinit(&pipeline->tasks);
    vec_deinit(&pipeline->frames);
    vec_deinit(&pipeline->switch_costs);
    python_remote_destroy(pipeline->sleepers);
}

static uint64_t first_time(const struct pipeline *pipeline)
{
    const struct recorded_block *block = pipeline->options->block;
    return block ? (uint64_t)block->span->start ?: UINT64_MAX : pipeline->not_before;
}

static uint64_t last_time(const struct pipeline *pipeline)
{
    const struct recorded_block *block = pipeline->options->block;
    return block ? (uint64_t)block->span->end ?: UINT64_MAX : UINT64_MAX;
}

bool pipeline_covers(const struct pipeline *pipeline, uint64_t time)
{
    return time >= first_time(pipeline) && time <= last_time(pipeline);
}

static bool is_at_edge(const struct pipeline *pipeline, const mixed_frame_vec *frames)
{
    return pipeline->options->block && block_is_at_edge(&pipeline->tasks.mixer.codes, frames);
}

static struct traced_thread *thread_of(struct pipeline *pipeline, struct record_origin origin)
{
    return tasks_thread(&pipeline->tasks, origin.pid, origin.tid);
}

/* NULL for an unknown one. */
static struct traced_process *process_with(const struct pipeline *pipeline, int32_t pid)
{
    return map_find_pointer(&pipeline->tasks.processes, (uint32_t)pid);
}

/* Until an exec is over, the saved registers are those of the program that is gone. */
static bool is_in_exec(struct traced_process *process, const struct registers *registers)
{
    if (process->may_be_in_exec)
        process->may_be_in_exec =
            !address_space_find(process->space, registers->values[REGISTER_PC]);
    return process->may_be_in_exec && registers_are_in_system_call(registers);
}

/* Returns the callback of an event loop that the thread is in: see loop_step.h. */
static uint64_t build_stack(struct pipeline *pipeline, struct traced_process *process,
                            const struct user_state *user, mixed_frame_vec *frames)
{
    if (!user || pipeline->options->no_stacks || is_in_exec(process, &user->registers))
        return 0;
    struct stack_mixer *mixer = &pipeline->tasks.mixer;
    uint64_t foreign_stacks = mixer->foreign_stacks;
    stack_mixer_build(mixer, process->pid, process->space, process->python, user, frames);
    if (mixer->foreign_stacks && !foreign_stacks)
        observer_note(pipeline->options->observer,
                      "process %d is a 32-bit program, whose callers cannot be found on this "
                      "processor; only the running function is recorded",
                      process->pid);
    return loop_step_of(&pipeline->tasks, process, user->python, frames);
}

static bool is_truncated(const mixed_frame_vec *frames)
{
    return frames->count && vec_last(frames)->kind == MIXED_TRUNCATED;
}

void pipeline_write_sample(struct pipeline *pipeline, struct traced_thread *thread,
                           const struct raw_sample *sample, const mixed_frame_vec *frames)
{
    const struct record_output *output = pipeline->output;
    if (output->process_sampled && thread->process->written.segment != pipeline->writer.number)
        output->process_sampled(output->context, thread->process->pid);
    thread_name_update(&pipeline->tasks, thread, sample->origin.time);
    pipeline->summary->samples++;
    pipeline->summary->truncated += is_truncated(frames);
    segment_write_sample(&pipeline->writer, thread, sample, frames);
}

static bool waits_for_gil(struct traced_process *process, const struct user_state *user)
{
    return process->python && registers_are_in_system_call(&user->registers) &&
           python_is_in_gil(memory_of_process(process->pid), process->python,
                            user->registers.values[REGISTER_FIRST_ARGUMENT]);
}

/* Only waits for the main interpreter's GIL are known, so only its holders are of use. */
static uint16_t misc_of(const struct pipeline *pipeline, struct traced_process *process,
                        const struct raw_sample *sample, const struct user_state *user)
{
    bool holds_gil =
        pipeline->options->off_cpu && process->python && user && user->python.held_gil &&
        python_is_in_gil(memory_of_process(process->pid), process->python, user->python.held_gil);
    return sample->misc | (holds_gil ? MISC_HOLDS_GIL : 0);
}

/*
 * The kernel starts a thread's clock some microseconds before it reports the thread as running.
 * That time is sampled as CPU time, so it comes off the next wait.
 */
static void measure_excess(struct blocked_stack *blocked, uint64_t now)
{
    uint64_t cpu_time = blocked->sample.clock.cpu_time;
    if (cpu_time && blocked->cpu_time && blocked->resumed_at) {
        int64_t excess = (int64_t)(cpu_time - blocked->cpu_time - (now - blocked->resumed_at));
        int64_t most = LONGEST_SWITCH_NS;
        blocked->excess += MAX(MIN(excess, most), -most);
    }
    blocked->cpu_time = cpu_time;
    blocked->resumed_at = 0;
}

static struct python_frames walk_sleeper(struct pipeline *pipeline, struct traced_process *process,
                                         uint64_t thread_pointer)
{
    if (!pipeline->sleepers || pipeline->sleepers_pid != process->pid) {
        python_remote_destroy(pipeline->sleepers);
        pipeline->sleepers = python_remote_create(memory_of_process(process->pid),
                                                  &process->python->interpreter.target,
                                                  &pipeline->tasks.mixer.codes);
        pipeline->sleepers_pid = process->pid;
    }
    const struct python_stack *stack = python_remote_walk(pipeline->sleepers, thread_pointer).stack;
    return (struct python_frames){.items = stack->frames,
                                  .count = stack->count,
                                  .end = stack->end,
                                  .held_gil = stack->held_gil};
}

static bool is_whole(const mixed_frame_vec *frames)
{
    vec_for_each (frame, frames)
        if (frame->kind == MIXED_GAP || frame->kind == MIXED_TRUNCATED)
            return false;
    return true;
}

static bool start_wait(struct pipeline *pipeline, const struct raw_sample *sample)
{
    /* Kernel threads sleep nearly always, and would drown the rest. */
    if (!sample->user && (!pipeline->options->no_stacks || sample->origin.pid <= 0))
        return true;
    struct traced_thread *thread = thread_of(pipeline, sample->origin);
    thread_name_update(&pipeline->tasks, thread, sample->origin.time);
    struct blocked_stack *blocked = &thread->blocked;
    /* A wait may be met again, with part of it charged already. */
    struct record_origin origin = sample->origin;
    if (thread->is_blocked)
        origin.time = MAX(origin.time, blocked->sample.origin.time);
    thread->is_blocked = !thread->ended_at;
    blocked->sample = (struct raw_sample){.origin = origin,
                                          .misc = sample->misc,
                                          .ip = sample->ip,
                                          .clock = sample->clock,
                                          .was_preempted = sample->was_preempted,
                                          .wait_slack = sample->wait_slack};
    blocked->kernel_frames.count = blocked->frames.count = 0;
    vec_append(&blocked->kernel_frames, sample->kernel_frames, sample->kernel_depth);
    if (sample->was_preempted)
        vec_push(&blocked->frames, (struct mixed_frame){.kind = MIXED_NO_CPU});
    else if (sample->user && waits_for_gil(thread->process, sample->user))
        vec_push(&blocked->frames,
                 (struct mixed_frame){.kind = MIXED_PYTHON, .place.function = GIL_WAIT_FUNCTION});
    if (sample->thread_pointer && thread->process->python) {
        struct user_state user = *sample->user;
        user.python = walk_sleeper(pipeline, thread->process, sample->thread_pointer);
        user.has_python = true;
        blocked->sample.misc = misc_of(pipeline, thread->process, sample, &user);
        blocked->step = build_stack(pipeline, thread->process, &user, &blocked->frames);
    } else {
        blocked->sample.misc = misc_of(pipeline, thread->process, sample, sample->user);
        blocked->step = build_stack(pipeline, thread->process, sample->user, &blocked->frames);
    }
    return is_whole(&blocked->frames);
}

bool pipeline_add_sample(struct pipeline *pipeline, const struct raw_sample *sample)
{
    if (sample->starts_wait)
        return start_wait(pipeline, sample);
    pipeline->first_event_samples += !sample->origin.event;
    if (!pipeline_covers(pipeline, sample->origin.time))
        return true;
    struct traced_thread *thread = thread_of(pipeline, sample->origin);
    /* A thread in user mode waits for nothing, even if the record of its waking was lost. */
    if ((sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER)
        thread->is_blocked = false;
    pipeline->frames.count = 0;
    uint64_t step = build_stack(pipeline, thread->process, sample->user, &pipeline->frames);
    if (sample->find_more_code && !is_whole(&pipeline->frames) &&
        sample->find_more_code(sample->context, sample->origin)) {
        thread = thread_of(pipeline, sample->origin);
        pipeline->frames.count = 0;
        step = build_stack(pipeline, thread->process, sample->user, &pipeline->frames);
    }
    if (is_at_edge(pipeline, &pipeline->frames))
        return true;
    struct raw_sample marked = *sample;
    marked.misc = misc_of(pipeline, thread->process, sample, sample->user);
    pipeline_write_sample(pipeline, thread, &marked, &pipeline->frames);
    stalls_take_tick(&pipeline->writer, thread, step, sample, &pipeline->frames);
    return is_whole(&pipeline->frames);
}

static void charge_until(struct pipeline *pipeline, struct traced_thread *thread, uint64_t time)
{
    struct blocked_stack *blocked = &thread->blocked;
    struct raw_sample sample = blocked->sample;
    sample.origin.time = MAX(sample.origin.time, first_time(pipeline));
    time = MIN(time, last_time(pipeline));
    if (!thread->is_blocked || time <= sample.origin.time || is_at_edge(pipeline, &blocked->frames))
        return;
    int64_t waited = (int64_t)(time - sample.origin.time);
    int64_t settled = MIN(blocked->excess, waited - 1);
    blocked->excess -= settled;
    sample.details.period = waited - settled;
    sample.origin.time = blocked->sample.origin.time = time;
    sample.kernel_frames = blocked->kernel_frames.items;
    sample.kernel_depth = blocked->kernel_frames.count;
    pipeline_write_sample(pipeline, thread, &sample, &blocked->frames);
    stalls_take_wait(&pipeline->writer, thread, &sample);
    pipeline->summary->off_cpu_samples++;
}

void pipeline_add_ended_wait(struct pipeline *pipeline, const struct raw_sample *sample,
                             struct ended_wait wait)
{
    struct traced_thread *thread = thread_of(pipeline, sample->origin);
    struct blocked_stack *blocked = &thread->blocked;
    struct raw_sample start = *sample;
    start.origin.time -= sample->details.period;
    /* A sampled wait keeps its whole weight, even if that is more than its thread's age. */
    if (!wait.is_sampled)
        start.origin.time = MAX(start.origin.time, blocked->resumed_at);
    start_wait(pipeline, &start);
    blocked->sample.was_preempted = wait.was_preempted;
    if (wait.is_sampled) {
        /* As with ticks, a callback's first may stand for the waits of earlier ones. */
        blocked->sample.wait_slack =
            blocked->step == blocked->sampled_step ? 0 : sample->details.period;
        blocked->sampled_step = blocked->step;
    }
    charge_until(pipeline, thread, sample->origin.time);
    thread->is_blocked = false;
}

static void switch_out(struct pipeline *pipeline, struct record_origin origin, bool was_preempted)
{
    struct traced_thread *thread = map_find_pointer(&pipeline->tasks.threads, (uint32_t)origin.tid);
    /* Without a sample, as on a CPU that was not chosen, there is no wait to begin. */
    if (!thread || !thread->is_blocked) {
        if (thread)
            thread->blocked.cpu_time = 0;
        return;
    }
    struct blocked_stack *blocked = &thread->blocked;
    blocked->sample.was_preempted = was_preempted;
    struct thread_clock clock = blocked->sample.clock;
    uint64_t cost = origin.time - MIN(blocked->sample.origin.time, origin.time);
    if (clock.cpu_time && blocked->cpu_time)
        switch_costs_leave(&pipeline->switch_costs, origin.cpu,
                           clock.read_at - (clock.cpu_time - blocked->cpu_time), clock.read_at,
                           cost);
    blocked->sample.origin.time += cost;
    measure_excess(blocked, origin.time);
}

static void switch_in(struct pipeline *pipeline, struct record_origin origin)
{
    struct traced_thread *thread = map_find_pointer(&pipeline->tasks.threads, (uint32_t)origin.tid);
    if (!thread)
        return;
    charge_until(pipeline, thread, origin.time);
    thread->is_blocked = false;
    thread->blocked.resumed_at = origin.time;
    switch_costs_resume(&pipeline->switch_costs, origin);
}

bool pipeline_takes_as_overrun(struct pipeline *pipeline, const struct raw_sample *tick)
{
    return switch_costs_take_tick(&pipeline->switch_costs, tick->origin, tick->details.period);
}

void pipeline_settle(struct pipeline *pipeline, uint64_t time, uint64_t since)
{
    if (!pipeline->options->off_cpu)
        return;
    map_for_each (entry, &pipeline->tasks.threads) {
        struct traced_thread *thread = entry->pointer;
        if (thread->blocked.sample.origin.time < since)
            charge_until(pipeline, thread, time);
    }
}

static void name_thread(struct pipeline *pipeline, struct record_origin origin, const char *comm,
                        bool is_exec)
{
    if (origin.pid <= 0)
        return;
    struct traced_thread *thread = is_exec ? tasks_exec(&pipeline->tasks, origin.pid, origin.tid)
                                           : thread_of(pipeline, origin);
    thread_set_comm(thread, comm);
    perfdata_write_comm(&pipeline->writer.file, origin, comm, is_exec);
    thread->comm_segment = pipeline->writer.number;
}

static void fork_thread(struct pipeline *pipeline, struct record_origin origin, int32_t parent_pid,
                        int32_t parent_tid)
{
    if (origin.pid <= 0)
        return;
    tasks_fork(&pipeline->tasks, origin.pid, origin.tid, parent_pid, parent_tid);
    perfdata_write_task(&pipeline->writer.file, origin, PERF_RECORD_FORK, parent_pid, parent_tid);
}

static void end_thread(struct pipeline *pipeline, struct record_origin origin, int32_t parent_pid,
                       int32_t parent_tid)
{
    const struct map *threads = &pipeline->tasks.threads;
    struct traced_thread *thread = map_find_pointer(threads, (uint32_t)origin.tid);
    if (!thread || thread->ended_at || origin.pid <= 0)
        return;
    stalls_end_step(&pipeline->writer, thread);
    thread->ended_at = origin.time;
    thread->is_blocked = false;
    perfdata_write_task(&pipeline->writer.file, origin, PERF_RECORD_EXIT, parent_pid, parent_tid);
    /* A reader now forgets the thread, and with the last one that it knows, the mappings. */
    thread->comm_segment = 0;
    const struct traced_thread *main = map_find_pointer(threads, (uint32_t)origin.pid);
    if (!main || main->ended_at)
        written_space_clear(&thread->process->written);
}

static void add_python_piece(struct pipeline *pipeline, const void *piece, size_t size)
{
    struct python_codes *codes = &pipeline->tasks.mixer.codes;
    struct python_piece_header header;
    if (!python_codes_add(codes, piece, size))
        return;
    memcpy(&header, piece, sizeof header);
    const struct traced_process *process = process_with(pipeline, (int32_t)header.pid);
    if (header.part == PYTHON_PART_UNREAD && process && process->python)
        python_remote_complete(memory_of_process(process->pid),
                               &process->python->interpreter.target, &header, codes);
}

void pipeline_add_switch(struct pipeline *pipeline, const struct written_switch *change)
{
    if (pipeline_covers(pipeline, change->origin.time))
        segment_write_switch(&pipeline->writer,
                             change->origin.tid < 0 ? NULL : thread_of(pipeline, change->origin),
                             change);
}

void pipeline_add_event(struct pipeline *pipeline, const struct capture_event *event)
{
    if (pipeline->catch_up && (event->kind == CAPTURED_EXEC || event->kind == CAPTURED_EXIT ||
                               event->kind == CAPTURED_MAPPING))
        pipeline->catch_up(pipeline->catch_up_context, event);
    switch (event->kind) {
    case CAPTURED_MAPPING:
        tasks_map(&pipeline->tasks, event->mapping);
        break;
    case CAPTURED_COMM:
    case CAPTURED_EXEC:
        name_thread(pipeline, event->origin, event->comm, event->kind == CAPTURED_EXEC);
        break;
    case CAPTURED_FORK:
        fork_thread(pipeline, event->origin, event->parent_pid, event->parent_tid);
        break;
    case CAPTURED_EXIT:
        end_thread(pipeline, event->origin, event->parent_pid, event->parent_tid);
        break;
    case CAPTURED_PROCESS:
        tasks_read_process(&pipeline->tasks, event->origin.pid);
        break;
    case CAPTURED_SWITCH_OUT:
        switch_out(pipeline, event->origin, event->was_preempted);
        break;
    case CAPTURED_SWITCH_IN:
        switch_in(pipeline, event->origin);
        break;
    case CAPTURED_PYTHON_PIECE:
        add_python_piece(pipeline, event->piece, event->piece_size);
        break;
    case CAPTURED_THROTTLING:
        pipeline->summary->throttled++;
        break;
    case CAPTURED_LOST_SAMPLES:
        pipeline->summary->lost += event->lost_samples;
        perfdata_write_lost(&pipeline->writer.file, event->origin, event->lost_samples);
        break;
    case CAPTURED_LOST_EVENTS:
        map_for_each (entry, &pipeline->tasks.processes) {
            struct traced_process *process = entry->pointer;
            process->needs_reading = process->pid > 0;
        }
        break;
    }
}

bool pipeline_take_change(struct pipeline *pipeline, struct process_change *change)
{
    u32_vec *changed = &pipeline->tasks.changed;
    if (!changed->count)
        return false;
    int32_t pid = (int32_t)changed->items[--changed->count];
    const struct traced_process *process = process_with(pipeline, pid);
    *change = (struct process_change){
        .pid = pid, .is_gone = !process, .has_python = process && process->python};
    if (process)
        change->go = process->go;
    if (change->has_python)
        change->python = process->python->interpreter.target;
    return true;
}

bool pipeline_is_mapped(const struct pipeline *pipeline, int32_t pid, uint64_t address)
{
    const struct traced_process *process = process_with(pipeline, pid);
    return process && address_space_find(process->space, address);
}

bool pipeline_has_ended(const struct pipeline *pipeline, int32_t tid)
{
    const struct traced_thread *thread = map_find_pointer(&pipeline->tasks.threads, (uint32_t)tid);
    return thread && thread->ended_at;
}

static void find_missed_exits(struct pipeline *pipeline, uint64_t now)
{
    map_for_each (entry, &pipeline->tasks.threads) {
        struct traced_thread *thread = entry->pointer;
        if (!thread->ended_at && thread->tid > 0 && kill(thread->tid, 0) && errno == ESRCH) {
            stalls_end_step(&pipeline->writer, thread);
            thread->ended_at = now;
            thread->is_blocked = false;
        }
    }
}

void pipeline_sweep(struct pipeline *pipeline, uint64_t now)
{
    if (++pipeline->sweeps % SWEEPS_BETWEEN_SEARCHES == 0)
        find_missed_exits(pipeline, now);
    python_remote_destroy(pipeline->sleepers);
    pipeline->sleepers = NULL;
    tasks_sweep(&pipeline->tasks, now - NS_PER_SECOND / 2);
}

uint64_t pipeline_count_survivors(const struct pipeline *pipeline, int32_t except)
{
    SCOPED(map_deinit) struct map survivors = {0};
    map_for_each (entry, &pipeline->tasks.threads) {
        const struct traced_thread *thread = entry->pointer;
        int32_t pid = thread->process->pid;
        if (!thread->ended_at && pid > 0 && pid != except && !map_find(&survivors, pid) &&
            proc_is_alive(pid))
            map_insert(&survivors, pid);
    }
    return survivors.count;
}
