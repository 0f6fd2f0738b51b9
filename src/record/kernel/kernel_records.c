#include "record/kernel/kernel_records.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/alloc.h"
#include "perfdata/sample.h"
#include "sys/proc.h"

static void learn_ids(struct kernel_records *records)
{
    map_deinit(&records->layout.event_of_id);
    map_deinit(&records->pass_of_id);
    vec_for_each (opened, &records->session->opened) {
        map_insert(&records->layout.event_of_id, opened->id)->value = opened->event;
        if (opened->pass)
            map_insert(&records->pass_of_id, opened->id)->value = opened->pass;
    }
}

struct error *kernel_records_describe(struct kernel_records *records)
{
    const struct event_list *list = &records->session->plan->list;
    records->awaits_exec = record_follows_command(records->session->options);
    vec_extend_to(&records->lost, list->events.count);
    vec_for_each (event, &list->events) {
        struct perf_event_attr attr = event->attr;
        attr.size = sizeof attr;
        TRY(perfdata_add_event(&records->layout, cursor_over(&attr, sizeof attr, false),
                               cursor_over(NULL, 0, false), 0));
    }
    learn_ids(records);
    dithered_timers_init(&records->timers, records->session);
    return NULL;
}

void kernel_records_deinit(struct kernel_records *records)
{
    perfdata_file_deinit(&records->layout);
    map_deinit(&records->pass_of_id);
    map_deinit(&records->threads.by_tid);
    dithered_timers_deinit(&records->timers);
    vec_deinit(&records->queue);
    vec_deinit(&records->lost);
    buffer_deinit(&records->bytes);
    buffer_deinit(&records->spare);
}

static struct record_origin origin_of(struct perfdata_origin origin)
{
    return (struct record_origin){.event = origin.event,
                                  .pid = origin.pid,
                                  .tid = origin.tid,
                                  .cpu = origin.cpu,
                                  .time = origin.time};
}

static void take_kernel_frames(struct raw_sample *raw, struct perfdata_array chain)
{
    const uint64_t *frames = (const uint64_t *)chain.data;
    if (!chain.count || frames[0] != (uint64_t)PERF_CONTEXT_KERNEL)
        return;
    raw->kernel_frames = frames + 1;
    while (raw->kernel_depth + 1 < chain.count &&
           raw->kernel_frames[raw->kernel_depth] < (uint64_t)PERF_CONTEXT_MAX)
        raw->kernel_depth++;
    /* On AArch64 a software event's chain starts at a return address, and then finds it again. */
    if (raw->kernel_depth > 1 && frames[1] == frames[2]) {
        raw->kernel_frames++;
        raw->kernel_depth--;
    }
}

/* The user's part of a chain starts with the pc, which is left out. */
static void take_user_chain(struct user_state *state, struct perfdata_array chain)
{
    const uint64_t *frames = (const uint64_t *)chain.data;
    for (size_t at = 0; at + 2 < chain.count && !state->chain; at++) {
        if (frames[at] == (uint64_t)PERF_CONTEXT_USER) {
            state->chain = frames + at + 2;
            state->chain_length = chain.count - at - 2;
        }
    }
}

/* Both are false if the thread has no user side. */
static bool find_capture(struct kernel_records *records, enum capture_cause cause,
                         struct raw_sample *raw, struct user_state *state)
{
    struct bpf_capture *bpf = records->session->bpf;
    enum capture_result result =
        bpf ? bpf_capture_find(bpf, raw, cause, state) : CAPTURE_NO_USER_MODE;
    if (result == CAPTURE_NO_ROOM) {
        records->without_stacks++;
        if ((raw->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER)
            registers_set(&state->registers, REGISTER_PC, raw->ip);
    }
    return result != CAPTURE_NO_USER_MODE;
}

static bool find_user_state(struct kernel_records *records, const struct perfdata_payload *payload,
                            struct raw_sample *raw, struct user_state *state)
{
    if (!payload->registers.count)
        return find_capture(records, payload->raw.count ? CAUSED_BY_TRACEPOINT : CAUSED_BY_EVENT,
                            raw, state);
    state->registers =
        registers_from_perf(arch_of(HOST_MACHINE), PERF_UNWIND_REGISTERS, payload->registers.data);
    state->stacks[0] = (struct stack_copy){.address = state->registers.values[REGISTER_SP],
                                           .bytes = payload->stack.data,
                                           .size = payload->stack.count};
    take_user_chain(state, payload->chain);
    return true;
}

static uint32_t pass_of(const struct kernel_records *records, uint64_t id)
{
    const struct map_entry *entry = map_find(&records->pass_of_id, id);
    return entry ? entry->value : 0;
}

/* True if the thread has a later copy of the event that wrote this, which reports the same. */
static bool is_repeat(struct kernel_records *records, const struct perfdata_origin *origin)
{
    uint32_t pass = pass_of(records, origin->id);
    return pass && !followed_threads_note(&records->threads, origin->pid, origin->tid, pass);
}

/* Of an old record, the id may be another task's by now. */
static bool still_runs(struct record_origin origin)
{
    return monotonic_ns() - origin.time <= NS_PER_SECOND && !kill(origin.pid, 0) &&
           proc_is_running_code(origin.tid);
}

/* Gives events to these threads of the origin's process, and reads from /proc what they missed.
 */
static void adopt(struct kernel_records *records, struct record_origin origin, const u32_vec *tids)
{
    char comm[COMM_SIZE];
    perf_session_adopt(records->session, tids);
    learn_ids(records);
    vec_for_each (tid, tids)
        followed_threads_note(&records->threads, origin.pid, (pid_t)*tid, records->session->pass);
    if (origin.pid == origin.tid && proc_read_comm(origin.pid, comm))
        PIPELINE_ADD(records->pipeline, .kind = CAPTURED_EXEC, .origin = origin, .comm = comm);
    PIPELINE_ADD(records->pipeline, .kind = CAPTURED_PROCESS, .origin = origin);
}

/* False for a tick of a CPU's timer that is of no program: before the exec, or after the exit. */
static bool take_tick(struct kernel_records *records, const struct raw_sample *tick)
{
    if (records->awaits_exec || tick->origin.pid <= 0 || tick->origin.tid <= 0)
        return false;
    uint64_t period = tick->origin.event ? 0 : tick->details.period;
    records->sampled_ns += period;
    if (map_find(&records->threads.by_tid, tick->origin.tid))
        return true;
    if ((tick->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER) {
        if (pipeline_has_ended(records->pipeline, tick->origin.tid))
            records->exiting_ns += period;
        return true;
    }
    /*
     * This thread was born during the attach, or the record of its birth was lost. It alone is
     * adopted: the rest of its process has events already, or is no target.
     */
    if (still_runs(tick->origin))
        adopt(records, tick->origin,
              &(u32_vec){.items = &(uint32_t){tick->origin.tid}, .count = 1});
    return true;
}

static bool is_overrun(struct kernel_records *records, const struct raw_sample *sample)
{
    const struct perf_session *session = records->session;
    if (sample->origin.event || !sampling_is_timer(session->plan, 0) ||
        session->scope.kind == TIMER_FOR_WHOLE_CPUS || record_watches_cpus(session->options) ||
        !pipeline_takes_as_overrun(records->pipeline, sample))
        return false;
    records->overrun_ns += sample->details.period;
    return true;
}

static void take_sample(struct kernel_records *records, const struct perfdata_record *record)
{
    uint32_t event = record_event(&records->layout, record);
    struct perfdata_sample sample = {0};
    if (event == NO_EVENT || !succeeds(sample_decode(&records->layout, record, event, &sample)))
        return;
    bool is_wait = event == records->session->plan->off_cpu;
    if (is_repeat(records, &sample.origin) ||
        (is_wait && wakings_cover(&records->wakings, sample.origin.time)) ||
        !dithered_timers_weigh(&records->timers, sample.origin.id, sample.origin.time,
                               &sample.period))
        return;
    const struct perfdata_payload *payload = &sample.payload;
    struct raw_sample raw = {
        .origin = origin_of(sample.origin),
        .details = {.period = sample.period,
                    .data_address = sample.address,
                    .weight = payload->weight,
                    .data_source = payload->data_source,
                    .raw = payload->raw.data,
                    .raw_size = payload->raw.count,
                    .branches = (const void *)payload->branches.data,
                    .branch_count = payload->branches.count},
        .misc = record->misc,
        .ip = sample.ip,
    };
    bool is_tick =
        !pass_of(records, sample.origin.id) && !record_watches_cpus(records->session->options);
    if (is_overrun(records, &raw) || (is_tick && !take_tick(records, &raw)))
        return;
    take_kernel_frames(&raw, payload->chain);
    struct user_state state = {0};
    raw.user = find_user_state(records, payload, &raw, &state) ? &state : NULL;
    raw.starts_wait = is_wait;
    if (is_wait)
        wakings_note_sample(&records->wakings, &raw);
    raw.details.period <<= raw.halvings;
    records->sampled_ns += is_tick && !event ? raw.details.period - sample.period : 0;
    pipeline_add_sample(records->pipeline, &raw);
}

static void take_waking(struct kernel_records *records, const struct captured_waking *waking,
                        size_t size)
{
    if (!wakings_cover(&records->wakings, waking->time))
        return;
    struct raw_sample raw = {.origin = {.event = records->session->plan->off_cpu,
                                        .pid = (int32_t)waking->pid,
                                        .tid = (int32_t)waking->tid,
                                        .cpu = waking->cpu,
                                        .time = waking->time},
                             .details.period = waking->waited,
                             .misc = PERF_RECORD_MISC_KERNEL};
    struct user_state state = {0};
    if (!waking->waited || !find_capture(records, CAUSED_BY_WAKING, &raw, &state)) {
        PIPELINE_ADD(records->pipeline, .kind = CAPTURED_SWITCH_IN, .origin = raw.origin);
        return;
    }
    raw.user = &state;
    raw.clock = (struct thread_clock){0};
    size -= offsetof(struct captured_waking, kernel_frames);
    wakings_take_frames(&records->wakings, waking->kernel_frames, size / sizeof(uint64_t), &raw);
    pipeline_add_ended_wait(records->pipeline, &raw,
                            (struct ended_wait){.was_preempted = waking->was_preempted,
                                                .is_sampled = waking->is_sampled});
}

static void take_mapping(struct pipeline *pipeline, struct record_origin origin,
                         struct perfdata_record record)
{
    /* No build ids were asked for, but another tracer's request can leave the flag set. */
    record.misc &= ~MISC_MMAP_BUILD_ID;
    struct perfdata_mmap mmap;
    if (!succeeds(record_decode_mmap(&record, &mmap)))
        return;
    struct mapping_description mapping = {
        .pid = mmap.pid,
        .start = mmap.start,
        .end = mmap.start + mmap.length,
        .file_offset = mmap.file_offset,
        .path = mmap.path,
        .device = makedev(mmap.major, mmap.minor),
        .inode = mmap.inode,
        .executable = mmap.protection & PROT_EXEC,
    };
    PIPELINE_ADD(pipeline, .kind = CAPTURED_MAPPING, .origin = origin, .mapping = &mapping);
}

/* The kernel also ends a process's events, with this record, when it runs a set-user-ID program. */
static void take_exit(struct kernel_records *records, struct record_origin origin,
                      const struct perfdata_task *task)
{
    map_remove(&records->threads.by_tid, task->tid);
    SCOPED(vec_deinit) u32_vec tids = {0};
    if (records->session->scope.kind != TIMER_FOR_EACH_TASK && task->pid == task->tid &&
        still_runs(origin) && succeeds(proc_list_threads(task->pid, &tids)))
        adopt(records, origin, &tids);
    else
        PIPELINE_ADD(records->pipeline, .kind = CAPTURED_EXIT, .origin = origin,
                     .parent_pid = task->parent_pid, .parent_tid = task->parent_tid);
}

static void take_task(struct kernel_records *records, const struct perfdata_record *record,
                      struct record_origin origin, uint32_t pass)
{
    struct perfdata_task task;
    if (!succeeds(record_decode_task(record, &task)))
        return;
    origin.pid = task.pid;
    origin.tid = task.tid;
    if (record->type == PERF_RECORD_EXIT) {
        take_exit(records, origin, &task);
        return;
    }
    bool is_fork = record->type == PERF_RECORD_FORK;
    bool is_exec = !is_fork && record->misc & PERF_RECORD_MISC_COMM_EXEC;
    records->awaits_exec &= !is_exec;
    if (is_exec || (is_fork && task.pid == task.tid))
        records->threads.newest_process = task.pid;
    if (!is_fork) {
        PIPELINE_ADD(records->pipeline, .kind = is_exec ? CAPTURED_EXEC : CAPTURED_COMM,
                     .origin = origin, .comm = task.comm);
        return;
    }
    map_remove(&records->threads.by_tid, task.tid);
    if (pass)
        followed_threads_note(&records->threads, task.pid, task.tid, pass);
    PIPELINE_ADD(records->pipeline, .kind = CAPTURED_FORK, .origin = origin,
                 .parent_pid = task.parent_pid, .parent_tid = task.parent_tid);
}

/* On a CPU's timer, such a record may be stamped with any task, so it keeps none. */
static void take_loss(struct kernel_records *records, const struct perfdata_record *record,
                      struct record_origin origin, bool is_tracking)
{
    if (is_tracking) {
        PIPELINE_ADD(records->pipeline, .kind = CAPTURED_LOST_EVENTS);
        return;
    }
    origin.pid = origin.tid = 0;
    records->lost.items[origin.event] += record_lost_count(record);
    PIPELINE_ADD(records->pipeline, .kind = CAPTURED_LOST_SAMPLES, .origin = origin,
                 .lost_samples = record_lost_count(record));
}

static void keep_switch(struct kernel_records *records, const struct perfdata_record *record,
                        struct record_origin origin)
{
    struct cursor body = record->body;
    struct written_switch change = {.origin = origin,
                                    .misc = record->misc,
                                    .names_other = record->type == PERF_RECORD_SWITCH_CPU_WIDE};
    change.origin.event = 0;
    change.other_pid = (int32_t)cursor_u32(&body);
    change.other_tid = (int32_t)cursor_u32(&body);
    if (u32_vec_contains(&records->session->sampled_cpus, origin.cpu))
        pipeline_add_switch(records->pipeline, &change);
}

static void take_record(struct kernel_records *records, const struct perfdata_record *record,
                        bool is_tracking)
{
    struct pipeline *pipeline = records->pipeline;
    if (record->type == PERF_RECORD_SAMPLE) {
        take_sample(records, record);
        return;
    }
    struct perfdata_origin stamp = perfdata_origin_of(&records->layout, record);
    struct record_origin origin = origin_of(stamp);
    origin.event = is_tracking ? 0 : origin.event;
    if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES) {
        take_loss(records, record, origin, is_tracking);
        return;
    }
    if (is_repeat(records, &stamp))
        return;
    switch (record->type) {
    case PERF_RECORD_MMAP2:
        take_mapping(pipeline, origin, *record);
        break;
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        take_task(records, record, origin, pass_of(records, stamp.id));
        break;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        if (records->session->options->switch_events)
            keep_switch(records, record, origin);
        if (records->session->plan->off_cpu == NO_OFF_CPU)
            break;
        if (wakings_cover(&records->wakings, origin.time))
            break;
        wakings_note_switch(&records->wakings, origin);
        if (record->misc & PERF_RECORD_MISC_SWITCH_OUT)
            PIPELINE_ADD(pipeline, .kind = CAPTURED_SWITCH_OUT, .origin = origin,
                         .was_preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
        else
            PIPELINE_ADD(pipeline, .kind = CAPTURED_SWITCH_IN, .origin = origin);
        break;
    case PERF_RECORD_THROTTLE:
        PIPELINE_ADD(pipeline, .kind = CAPTURED_THROTTLING);
        break;
    default:
        break;
    }
}

static void enqueue(struct kernel_records *records, struct queued_record queued, const void *bytes)
{
    queued.offset = records->bytes.size;
    vec_push(&records->queue, queued);
    buffer_add(&records->bytes, bytes, queued.size);
}

static void enqueue_record(struct kernel_records *records, const struct perf_event_header *header,
                           bool is_tracking)
{
    struct perfdata_record record = record_at((const uint8_t *)header, false, 0);
    enqueue(records,
            (struct queued_record){.time = record_time(&records->layout, &record),
                                   .size = header->size,
                                   .origin = is_tracking ? QUEUED_TRACKING : QUEUED_SAMPLING},
            header);
}

static void enqueue_waking(void *records, const void *waking, size_t size)
{
    uint64_t time = ((const struct captured_waking *)waking)->time;
    enqueue(records, (struct queued_record){.time = time, .size = size, .origin = QUEUED_WAKING},
            waking);
}

static void keep_from(struct kernel_records *records, size_t first)
{
    struct buffer old = records->bytes;
    size_t count = records->queue.count;
    records->bytes = records->spare;
    records->bytes.size = records->queue.count = 0;
    for (size_t i = first; i < count; i++)
        enqueue(records, records->queue.items[i], old.data + records->queue.items[i].offset);
    records->spare = old;
}

void kernel_records_follow_interpreters(struct kernel_records *records)
{
    struct bpf_capture *bpf = records->session->bpf;
    for (struct process_change change; pipeline_take_change(records->pipeline, &change);) {
        if (!bpf)
            continue;
        bpf_capture_set_go(bpf, change.pid, change.go);
        bool has_room =
            bpf_capture_set_python(bpf, change.pid, change.has_python ? &change.python : NULL);
        if (change.has_python || change.go.curg_offset) {
            SCOPED_FREE char *program = xasprintf("/proc/%d/exe", change.pid);
            bpf_capture_expect(bpf, program);
        }
        if (!has_room && !records->table_was_full)
            observer_note(
                records->session->options->observer,
                "there are too many processes to read Python frames in all; record fewer");
        records->table_was_full |= !has_room;
    }
}

void kernel_records_pass(struct kernel_records *records)
{
    uint64_t start = monotonic_ns();
    for (size_t i = 0; i < records->session->rings.count; i++) {
        struct session_ring *ring = &records->session->rings.items[i];
        size_t before = records->bytes.size;
        for (const struct perf_event_header *header;
             ring->fd >= 0 && (header = perf_ring_next(&ring->ring));)
            enqueue_record(records, header, ring_kind_at(i) == RING_TRACKING);
        if (records->bytes.size > before)
            ring->latest_batch = records->bytes.size - before;
    }
    struct bpf_capture *bpf = records->session->bpf;
    double use = bpf ? bpf_capture_collect(bpf, records->pipeline, enqueue_waking, records) : 0;
    vec_sort(&records->queue, compare_two_u64);
    kernel_records_follow_interpreters(records);
    size_t done = 0;
    for (; done < records->queue.count && records->queue.items[done].time <= start; done++) {
        const struct queued_record *queued = &records->queue.items[done];
        const void *bytes = records->bytes.data + queued->offset;
        if (queued->origin == QUEUED_WAKING) {
            take_waking(records, bytes, queued->size);
        } else {
            struct perfdata_record record = record_at(bytes, false, 0);
            take_record(records, &record, queued->origin == QUEUED_TRACKING);
        }
        kernel_records_follow_interpreters(records);
    }
    keep_from(records, done);
    records->handed_until = start;
    if (!bpf)
        return;
    bpf_capture_release(bpf, start);
    bpf_capture_set_halvings(bpf,
                             overload_note_pass(&records->overload, start, monotonic_ns(), use));
}
