#include "record/agent/agent_reader.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "record/memory/memory_capture.h"
#include "symbols/jit/jitdump.h"

#define SWEEP_INTERVAL (100 * NS_PER_MS)
#define CALLER_SEARCH_INTERVAL (250 * NS_PER_MS)

struct agent_process {
    uint64_t image;
    int32_t parent_pid;
    struct map threads; /* the hash of each one's name, by tid */
    uint64_t next_maps_read, next_caller_search;
    uint64_t accounted_time;      /* its CPU clock when last read, and the samples since */
    struct lifetime_message exit; /* zeroed until it exits */
    bool has_left; /* for a program without the agent, whose time is no part of the next start */
    bool was_truncated; /* its last stack was cut, perhaps at code that is not yet known */
};

static void process_destroy(struct agent_process *process)
{
    map_deinit(&process->threads);
    free(process);
}

void agent_reader_deinit(struct agent_reader *reader)
{
    map_for_each (entry, &reader->processes)
        process_destroy(entry->pointer);
    map_deinit(&reader->processes);
    agent_rhythms_deinit(&reader->rhythms);
}

static void end_thread(struct agent_reader *reader, int32_t pid, int32_t tid, int32_t parent_pid)
{
    struct record_origin origin = {.pid = pid, .tid = tid, .time = reader->time};
    agent_rhythms_forget(&reader->rhythms, tid);
    /* The watcher may not have seen yet that a thread which slept to the last is gone. */
    watch_end_wait(reader->watch, origin);
    PIPELINE_ADD(reader->pipeline, .kind = CAPTURED_EXIT, .origin = origin,
                 .parent_pid = parent_pid, .parent_tid = parent_pid);
}

static void end_other_threads(struct agent_reader *reader, int32_t pid,
                              struct agent_process *process)
{
    map_for_each (entry, &process->threads)
        if ((int32_t)entry->key != pid)
            end_thread(reader, pid, entry->key, process->parent_pid);
    map_deinit(&process->threads);
}

static uint64_t hash_of_name(const struct slot_header *slot)
{
    return hash_bytes(slot->comm, strlen(slot->comm)) | 1;
}

/* After a fork as after an exec, the agent reports all mappings anew. */
static struct agent_process *process_of(struct agent_reader *reader, const struct slot_header *slot,
                                        struct record_origin origin)
{
    origin.tid = origin.pid;
    struct agent_process *process = map_find_pointer(&reader->processes, slot->pid);
    if (!process) {
        /* An orphan names a parent that is none of ours. */
        int32_t parent =
            map_find(&reader->processes, slot->parent_pid) ? slot->parent_pid : reader->command_pid;
        process = map_insert(&reader->processes, slot->pid)->pointer = xcalloc(1, sizeof *process);
        process->parent_pid = parent;
        if (reader->vouches_for_pids && slot->pid != reader->command_pid)
            watch_follow(reader->watch, slot->pid);
        if (slot->pid != reader->command_pid)
            PIPELINE_ADD(reader->pipeline, .kind = CAPTURED_FORK, .origin = origin,
                         .parent_pid = parent, .parent_tid = parent);
    }
    if (process->image != slot->image) {
        process->image = slot->image;
        end_other_threads(reader, slot->pid, process);
        map_insert(&process->threads, slot->pid)->value = hash_of_name(slot);
        PIPELINE_ADD(reader->pipeline, .kind = CAPTURED_EXEC, .origin = origin, .comm = slot->comm);
    }
    return process;
}

static void meet_thread(struct agent_reader *reader, struct agent_process *process,
                        const struct slot_header *slot, struct record_origin origin)
{
    struct map_entry *thread = map_insert(&process->threads, slot->tid);
    if (!thread->value && slot->tid != slot->pid)
        PIPELINE_ADD(reader->pipeline, .kind = CAPTURED_FORK, .origin = origin,
                     .parent_pid = slot->pid, .parent_tid = slot->pid);
    if (thread->value != hash_of_name(slot))
        PIPELINE_ADD(reader->pipeline, .kind = CAPTURED_COMM, .origin = origin, .comm = slot->comm);
    thread->value = hash_of_name(slot);
}

static void read_mapping(struct agent_reader *reader, int32_t pid, struct cursor body)
{
    const struct mapping_message *message =
        cursor_bytes(&body, offsetof(struct mapping_message, path));
    const char *path = cursor_string(&body);
    if (body.failed || message->start >= message->end || !*path)
        return;
    struct mapping_description mapping = {
        .pid = pid,
        .start = message->start,
        .end = message->end,
        .file_offset = message->file_offset,
        .path = path,
        .build_id = build_id_from_notes(message->notes,
                                        MIN(message->notes_size, sizeof message->notes), false),
        .device = message->device,
        .inode = message->inode,
        .executable = true,
    };
    PIPELINE_ADD(reader->pipeline, .kind = CAPTURED_MAPPING, .mapping = &mapping);
}

/* The loader's list lacks a JIT's memory, and code that the program has mapped by itself. */
static void find_other_code(struct agent_reader *reader, struct agent_process *process,
                            struct record_origin origin, uint64_t pc)
{
    bool knows_pc = pipeline_is_mapped(reader->pipeline, origin.pid, pc);
    bool seeks_caller = process->was_truncated && origin.time >= process->next_caller_search;
    if ((knows_pc && !seeks_caller) || origin.time < process->next_maps_read)
        return;
    if (knows_pc)
        process->next_caller_search = reader->drain_time + CALLER_SEARCH_INTERVAL;
    SCOPED(proc_maps_deinit) struct proc_maps maps = {0};
    error_destroy(proc_read_maps(origin.pid, &maps));
    process->next_maps_read = reader->drain_time + maps.mappings.count * 50 * NS_PER_US;
    vec_for_each (line, &maps.mappings) {
        bool is_of_jit = is_without_file(line->path) || names_jitdump(line->path);
        /* The process may have run another program since, so only this file is taken on trust. */
        bool is_wanted = !is_of_jit
                             ? !knows_pc && pc - line->start < line->end - line->start
                             : !pipeline_is_mapped(reader->pipeline, origin.pid, line->start) ||
                                   !pipeline_is_mapped(reader->pipeline, origin.pid, line->end - 1);
        if (!line->executable || !is_wanted)
            continue;
        struct mapping_description mapping = describe_live_mapping(origin.pid, line);
        PIPELINE_ADD(reader->pipeline, .kind = CAPTURED_MAPPING, .mapping = &mapping);
    }
}

static void add_sample(struct agent_reader *reader, struct agent_process *process,
                       struct record_origin origin, uint64_t period, const struct user_state *user)
{
    reader->sampled_time += period;
    process->accounted_time += period;
    struct raw_sample sample = {.origin = origin,
                                .details.period = period,
                                .misc = PERF_RECORD_MISC_USER,
                                .ip = user->registers.values[REGISTER_PC],
                                .user = user};
    if (user->registers.values[REGISTER_SP])
        watch_charge_preemption(reader->watch, &sample);
    process->was_truncated = !pipeline_add_sample(reader->pipeline, &sample);
}

/*
 * Charges the function at `pc` with the process's time up to `cpu_time` that nothing stands for. It
 * is sampled at the usual period, by a count that runs on from one process to the next.
 */
static void charge_unsampled(struct agent_reader *reader, struct agent_process *process,
                             struct record_origin origin, struct lifetime_message until,
                             int64_t *owed)
{
    int64_t period = reader->channel->settings.period;
    int64_t time = until.cpu_time - process->accounted_time;
    *owed += MIN(MAX(time, -period), INT64_MAX / 2);
    int64_t due = (*owed + period / 2) / period * period;
    struct user_state user = {
        .registers = {.values[REGISTER_PC] = until.pc, .known = ALL_REGISTERS}};
    if (due > 0)
        add_sample(reader, process, origin, due, &user);
    *owed -= due;
    process->accounted_time = until.cpu_time;
}

/* `cpu_time` is what wait() gave the parent, which includes that of the process's own children. */
static void charge_exit(struct agent_reader *reader, int32_t pid, uint64_t cpu_time)
{
    struct agent_process *process = map_find_pointer(&reader->processes, pid);
    if (!process || !process->exit.pc)
        return;
    struct lifetime_message until = process->exit;
    until.cpu_time = cpu_time - until.children_time;
    struct record_origin origin = {.pid = pid, .tid = pid, .time = reader->time};
    charge_unsampled(reader, process, origin, until, &reader->exit_time_owed);
    process->exit = (struct lifetime_message){0};
    process->accounted_time = 0; /* for the next process with this number */
}

static void read_lifetime(struct agent_reader *reader, struct agent_process *process,
                          struct record_origin origin, enum message_kind kind, struct cursor body)
{
    const struct lifetime_message *message = cursor_bytes(&body, sizeof *message);
    if (!message)
        return;
    if (kind == MESSAGE_EXECUTING)
        process->has_left = message->is_leaving;
    if (kind == MESSAGE_STARTED && !process->has_left)
        charge_unsampled(reader, process, origin, *message, &reader->start_time_owed);
    else if (kind == MESSAGE_REAPED)
        charge_exit(reader, message->child_pid, message->cpu_time);
    else
        process->accounted_time = message->cpu_time;
    if (kind == MESSAGE_EXITING) {
        reader->exited_cpu_time += message->cpu_time - process->exit.cpu_time;
        process->exit = *message;
    }
}

const struct sample_message *agent_decode_sample(struct cursor body, struct user_state *user)
{
    const struct sample_message *message = cursor_bytes(&body, sizeof *message);
    if (!message || message->python_count > PYTHON_MOST_FRAMES)
        return NULL;
    *user = (struct user_state){.registers = message->registers, .has_python = message->has_python};
    user->registers.known = ALL_REGISTERS;
    user->python = (struct python_frames){
        .items = cursor_array(&body, message->python_count, sizeof(struct python_raw_frame)),
        .count = message->python_count,
        .end = message->python_end,
        .held_gil = message->held_gil};
    for (size_t i = 0; i < COUNT_OF(user->stacks); i++)
        user->stacks[i] = (struct stack_copy){.address = message->stacks[i].address,
                                              .bytes = cursor_bytes(&body, message->stacks[i].size),
                                              .size = message->stacks[i].size};
    user->outer = cursor_slice(&body, message->outer_size);
    return body.failed ? NULL : message;
}

static void read_sample(struct agent_reader *reader, struct agent_process *process,
                        struct record_origin origin, struct cursor body)
{
    struct user_state user;
    const struct sample_message *message = agent_decode_sample(body, &user);
    if (!message)
        return;
    find_other_code(reader, process, origin, user.registers.values[REGISTER_PC]);
    agent_rhythms_add(&reader->rhythms, origin.tid, origin.time, reader->channel->settings.tick,
                      message);
    if (!reader->channel->settings.use_perf_clock)
        agent_rhythms_add_young(&reader->rhythms, reader->channel->settings.tick, message);
    add_sample(reader, process, origin, message->period, &user);
}

/* Lets each agent know where its process has an interpreter, or Go's runtime. */
static void give_hints(struct agent_reader *reader)
{
    for (struct process_change change; pipeline_take_change(reader->pipeline, &change);) {
        const struct agent_process *process = map_find_pointer(&reader->processes, change.pid);
        if (process)
            agent_channel_hint(reader->channel, process->image,
                               change.has_python ? &change.python : NULL, change.go);
    }
}

static void read_slot(void *context, const struct slot_header *slot)
{
    struct agent_reader *reader = context;
    if (slot->pid <= 0 || slot->tid <= 0)
        return;
    reader->has_heard = true;
    /* A writer may be held up after it reads the clock, or live in another time namespace. */
    reader->time = MAX(reader->time, MIN(slot->time, monotonic_ns()));
    struct record_origin origin = {
        .pid = slot->pid, .tid = slot->tid, .cpu = slot->cpu, .time = reader->time};
    watch_deliver(reader->watch, origin.time);
    watch_end_wait(reader->watch, origin);
    struct agent_process *process = process_of(reader, slot, origin);
    meet_thread(reader, process, slot, origin);
    struct cursor rest = cursor_over(slot + 1, slot->size, false);
    for (const struct message_header *header; (header = cursor_bytes(&rest, sizeof *header));) {
        struct cursor body = cursor_slice(&rest, header->size);
        cursor_skip(&rest, -header->size % 8);
        if (header->kind == MESSAGE_MAPPING)
            read_mapping(reader, slot->pid, body);
        else if (header->kind == MESSAGE_PYTHON_PIECE)
            PIPELINE_ADD(reader->pipeline, .kind = CAPTURED_PYTHON_PIECE, .piece = body.start,
                         .piece_size = cursor_left(&body));
        else if (header->kind == MESSAGE_SAMPLE)
            read_sample(reader, process, origin, body);
        else if (header->kind >= MESSAGE_STARTED && header->kind <= MESSAGE_REAPED)
            read_lifetime(reader, process, origin, header->kind, body);
        else if (header->kind == MESSAGE_THREAD_END && slot->tid != slot->pid &&
                 map_remove(&process->threads, slot->tid))
            end_thread(reader, slot->pid, slot->tid, process->parent_pid);
        give_hints(reader);
    }
    if (reader->memory)
        memory_capture_read_slot(reader->memory, slot, origin);
}

static void end_process(struct agent_reader *reader, int32_t pid)
{
    struct agent_process *process = map_find_pointer(&reader->processes, pid);
    /* A killed process sends no last message, so its waits count until now. */
    if (reader->watch->is_open)
        reader->time = MAX(reader->time, reader->drain_time);
    end_other_threads(reader, pid, process);
    end_thread(reader, pid, pid, process->parent_pid);
    process_destroy(process);
    map_remove(&reader->processes, pid);
    agent_channel_release(reader->channel, pid);
}

static void report_losses(struct agent_reader *reader)
{
    uint64_t lost = reader->channel->shared->lost_samples;
    struct record_origin origin = {
        .pid = reader->command_pid, .tid = reader->command_pid, .time = reader->time};
    if (lost > reader->lost_samples)
        PIPELINE_ADD(reader->pipeline, .kind = CAPTURED_LOST_SAMPLES, .origin = origin,
                     .lost_samples = lost - reader->lost_samples);
    reader->lost_samples = lost;
}

void agent_reader_drain(struct agent_reader *reader, bool is_last)
{
    reader->drain_time = monotonic_ns();
    /* Looked for first, so that all that an ended process sent is read before it is forgotten. */
    SCOPED(vec_deinit) u32_vec ended = {0};
    if (is_last || reader->drain_time >= reader->next_sweep) {
        map_for_each (entry, &reader->processes)
            if (!proc_is_alive(entry->key))
                vec_push(&ended, entry->key);
        size_t living = reader->processes.count - ended.count;
        reader->next_sweep = reader->drain_time + SWEEP_INTERVAL + living * 5 * NS_PER_MS;
    }
    /* What a thread sent before it was seen asleep is then in the channel. */
    watch_receive(reader->watch);
    agent_channel_drain(reader->channel, UINT64_MAX, read_slot, reader);
    watch_deliver(reader->watch, UINT64_MAX);
    give_hints(reader);
    if (reader->command_cpu_time)
        charge_exit(reader, reader->command_pid, reader->command_cpu_time);
    vec_for_each (pid, &ended)
        end_process(reader, *pid);
    report_losses(reader);
}
