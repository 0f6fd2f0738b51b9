#include "record/memory/memory_capture.h"

#include <unistd.h>

#include "base/alloc.h"
#include "record/agent/agent_reader.h"
#include "record/pipeline.h"

/* Reading the pages of arenas takes at most one part in so many of the time. */
#define ARENA_SHARE 50
#define DRAIN_INTERVAL (10 * NS_PER_MS)
#define LOOK_INTERVAL (50 * NS_PER_MS)
#define LOOK_INTERVAL_FOR_A_PROCESS (2 * NS_PER_MS)

static void read_cells(struct memory_capture *memory)
{
    struct ledger *ledger = &memory->ledger;
    for (size_t index = 0; index < ledger->blocks.count; index++) {
        struct board_cell *cell = &memory->board->cells[index];
        struct ledger_block *block = &ledger->blocks.items[index];
        uint64_t state = cell->state;
        if (block->is_arena && block->site)
            ledger_note_last_touched(ledger, block, cell->last_touched);
        if (state <= CELL_HELD || !block->process)
            continue;
        uint64_t size_left = state & CELL_IS_FREED ? 0 : cell->size_left;
        if (state & CELL_IS_FREED || (size_left && size_left < block->size))
            ledger_release(ledger, block, MIN(state & CELL_TIME, monotonic_ns()), size_left,
                           state & CELL_BY_SHUTDOWN);
        if (state & CELL_IS_FREED)
            cell->state = CELL_VACANT;
    }
}

/* An exec frees all that the earlier program held. */
static void follow_exec(struct memory_capture *memory, struct ledger_process *process,
                        uint64_t time)
{
    read_cells(memory);
    for (size_t index = 0; index < memory->ledger.blocks.count; index++) {
        struct ledger_block *block = &memory->ledger.blocks.items[index];
        if (block->process == process) {
            ledger_release(&memory->ledger, block, time, 0, false);
            memory->board->cells[index].state = CELL_VACANT;
        }
    }
}

static void read_allocation(struct memory_capture *memory, struct ledger_process *process,
                            const struct slot_header *slot, struct record_origin origin,
                            struct cursor body)
{
    const struct allocation_message *message = cursor_bytes(&body, sizeof *message);
    struct user_state user;
    if (!message || message->cell >= BOARD_CELLS || !agent_decode_sample(body, &user))
        return;
    ledger_allocate(
        &memory->ledger, process,
        &(struct ledger_allocation){.origin = origin,
                                    .comm = slot->comm,
                                    .user = &user,
                                    .agent_start = message->agent_start,
                                    .agent_end = message->agent_end,
                                    .cell = message->cell,
                                    .size = message->size,
                                    .time = MIN(message->time, origin.time),
                                    .is_in_shutdown = message->is_in_shutdown,
                                    .is_arena = memory->board->cells[message->cell].arena_start});
    if (user.python.count && !message->sees_python_objects)
        ledger_note_gap(
            &memory->ledger,
            "an interpreter's allocators could not be reached, so its small objects are missing, "
            "or count as the arenas that hold them; set PYTHONMALLOC=malloc");
}

/* An agent has no need of the kind that asks the recorder, with its rights, to read a process. */
static void read_piece(struct memory_capture *memory, struct cursor body)
{
    const struct python_piece_header *header = (const void *)body.start;
    if (cursor_left(&body) >= sizeof *header && header->part != PYTHON_PART_UNREAD)
        PIPELINE_ADD(memory->ledger.pipeline, .kind = CAPTURED_PYTHON_PIECE, .piece = header,
                     .piece_size = cursor_left(&body));
}

void memory_capture_read_slot(struct memory_capture *memory, const struct slot_header *slot,
                              struct record_origin origin)
{
    memory->has_heard = true;
    struct ledger_process *process = ledger_process(&memory->ledger, slot->pid);
    if (process->image && process->image != slot->image)
        follow_exec(memory, process, origin.time);
    process->image = slot->image;
    process->last_seen = MAX(process->last_seen, origin.time);
    struct cursor rest = cursor_over(slot + 1, slot->size, false);
    for (const struct message_header *header; (header = cursor_bytes(&rest, sizeof *header));) {
        struct cursor body = cursor_slice(&rest, header->size);
        cursor_skip(&rest, -header->size % 8);
        if (header->kind == MESSAGE_ALLOCATION)
            read_allocation(memory, process, slot, origin, body);
        else if (header->kind == MESSAGE_PYTHON_PIECE && memory->channel.shared)
            read_piece(memory, body);
    }
}

/* The watcher finds a child only at its next look. A block has our own rights, so it is believed.
 */
static void note_fork_of_block(struct memory_capture *memory, const struct slot_header *slot)
{
    const struct map *known = &memory->ledger.pipeline->tasks.processes;
    if (slot->pid > 0 && !map_find(known, slot->pid) && map_find(known, (uint32_t)slot->parent_pid))
        PIPELINE_ADD(memory->ledger.pipeline, .kind = CAPTURED_FORK,
                     .origin = {.pid = slot->pid, .tid = slot->pid, .time = slot->time},
                     .parent_pid = slot->parent_pid, .parent_tid = slot->parent_pid);
}

/* The kernel tells of threads and mappings. A process that it has not told of is none of ours. */
static void read_own_slot(void *context, const struct slot_header *slot)
{
    struct memory_capture *memory = context;
    if (memory->options->block)
        note_fork_of_block(memory, slot);
    const struct traced_process *process =
        map_find_pointer(&memory->ledger.pipeline->tasks.processes, (uint32_t)slot->pid);
    if (!process && slot->size)
        ledger_note_gap(&memory->ledger,
                        "the memory of a process is missing, as the kernel knows it by another "
                        "number; if it is in a container, run corecut there");
    if (!process || slot->pid <= 0 || slot->tid <= 0)
        return;
    agent_channel_hint(&memory->channel, slot->image,
                       process->python ? &process->python->interpreter.target : NULL, process->go);
    memory_capture_read_slot(memory, slot,
                             (struct record_origin){.pid = slot->pid,
                                                    .tid = slot->tid,
                                                    .cpu = slot->cpu,
                                                    .time = MIN(slot->time, monotonic_ns())});
}

static void drain_until(struct memory_capture *memory, uint64_t time)
{
    if (memory->channel.shared)
        agent_channel_drain(&memory->channel, time, read_own_slot, memory);
}

/* The next program may have no agent to tell of the exec. */
static void catch_up(void *context, const struct capture_event *event)
{
    struct memory_capture *memory = context;
    drain_until(memory, event->origin.time);
    struct ledger_process *process = map_find_pointer(&memory->ledger.processes, event->origin.pid);
    if (process && event->kind == CAPTURED_EXEC)
        follow_exec(memory, process, event->origin.time);
}

void memory_capture_join(struct memory_capture *memory, struct capture_source *source,
                         const struct child *command)
{
    memory->ledger.event = source->events.count;
    struct written_event sites = {.attr = {.type = PERF_TYPE_SOFTWARE,
                                           .size = sizeof sites.attr,
                                           .config = PERF_COUNT_SW_DUMMY,
                                           .sample_period = 1,
                                           .sample_type = PERF_SAMPLE_ADDR,
                                           .exclude_kernel = true},
                                  .name = SITES_EVENT_NAME,
                                  .leader = memory->ledger.event};
    vec_push(&source->events, sites);
    if (record_follows_command(memory->options)) {
        if (command->uid != geteuid())
            invoking_user_find(&memory->user);
        error_destroy(shared_memory_give(&memory->board_memory, command->uid));
        error_destroy(shared_memory_give(&memory->channel.memory, command->uid));
        memory->channel.shared->settings.only_pid = memory->options->no_inherit ? command->pid : 0;
    }
    if (source->method == &agent_method) {
        agent_channel_deinit(&memory->channel);
        memory->channel = (struct agent_channel){0};
        return;
    }
    memory->ledger.pipeline->catch_up = catch_up;
    memory->ledger.pipeline->catch_up_context = memory;
}

/* Notes which have ended, and the resident size of the rest. */
static void look_at_processes(struct memory_capture *memory, uint64_t now)
{
    struct ledger *ledger = &memory->ledger;
    memory->next_look = now + LOOK_INTERVAL + ledger->processes.count * LOOK_INTERVAL_FOR_A_PROCESS;
    map_for_each (entry, &ledger->processes) {
        struct ledger_process *process = entry->pointer;
        struct proc_memory sizes = proc_read_memory(process->pid);
        process->has_ended = !sizes.resident && !proc_is_alive(process->pid);
        if (sizes.resident)
            process->last_seen = now;
        if (!sizes.resident ||
            (sizes.resident == process->resident && sizes.anonymous == process->anonymous))
            continue;
        process->resident = sizes.resident;
        process->anonymous = sizes.anonymous;
        ledger_note_resident(ledger, process, now);
    }
}

/* A command can name any process and address, so it gets no more than its own rights. */
static void look_at_arenas(struct memory_capture *memory)
{
    uint64_t start = monotonic_ns();
    uint64_t cpu_time = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (size_t index = 0; index < memory->ledger.blocks.count; index++) {
        struct ledger_block *arena = &memory->ledger.blocks.items[index];
        if (!arena->is_arena || !arena->site)
            continue;
        SCOPED_USER_LOAN(&memory->user, LOAN_FILES_AND_PROCESSES);
        const struct board_cell *cell = &memory->board->cells[index];
        uint64_t size = MIN(arena->size, (uint64_t)cell->size_left);
        uint64_t touched;
        if (!proc_count_touched(arena->process->pid, cell->arena_start, size, &touched))
            touched = size;
        /* Else the process, or the arena, went while it was read. */
        if (!proc_read_memory(arena->process->pid).resident || cell->state & CELL_IS_FREED ||
            cell->last_touched != arena->last_touched)
            continue;
        ledger_note_touched(&memory->ledger, arena, start, touched);
        arena->process->last_seen = MAX(arena->process->last_seen, start);
    }
    cpu_time = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_time;
    memory->next_arena_look = start + MAX(LOOK_INTERVAL, cpu_time * ARENA_SHARE);
}

/* What they still held stays live in the file. */
static void forget_ended_processes(struct memory_capture *memory, uint64_t time)
{
    struct ledger *ledger = &memory->ledger;
    SCOPED(vec_deinit) VEC(struct ledger_process *) ended = {0};
    map_for_each (entry, &ledger->processes)
        if (((struct ledger_process *)entry->pointer)->has_ended)
            vec_push(&ended, entry->pointer);
    for (size_t index = 0; ended.count && index < ledger->blocks.count; index++) {
        struct ledger_block *block = &ledger->blocks.items[index];
        if (block->process && block->process->has_ended) {
            ledger_forget_block(block);
            memory->board->cells[index].state = CELL_VACANT;
        }
    }
    vec_for_each (process, &ended) {
        if (memory->channel.shared)
            agent_channel_release(&memory->channel, (*process)->pid);
        ledger_end_process(ledger, *process, time);
    }
}

static void read_gaps(struct memory_capture *memory)
{
    for (size_t i = 0; i < BOARD_GAPS; i++) {
        struct board_gap *gap = &memory->board->gaps[i];
        if (!atomic_exchange(&gap->is_ready, false))
            continue;
        char text[BOARD_GAP_SIZE + 1] = {0};
        memcpy(text, gap->text, BOARD_GAP_SIZE);
        ledger_note_gap(&memory->ledger, text);
    }
}

/* Ends are looked for first, so that all that an ended process sent is read before it is gone. */
static struct error *pass(struct memory_capture *memory, struct capture_source *source,
                          uint64_t timeout_ns, bool is_last)
{
    uint64_t start = monotonic_ns();
    bool looks = is_last || start >= memory->next_look;
    if (looks)
        look_at_processes(memory, start);
    uint64_t until = monotonic_ns();
    if (memory->channel.shared)
        memory->channel.shared->python_epoch = source->python_epoch;
    struct error *error =
        is_last ? source->method->stop(source) : source->method->poll(source, timeout_ns);
    drain_until(memory, is_last ? UINT64_MAX : until);
    read_cells(memory);
    if (is_last || start >= memory->next_arena_look)
        look_at_arenas(memory);
    if (looks)
        forget_ended_processes(memory, start);
    read_gaps(memory);
    return error;
}

struct error *memory_capture_poll(struct memory_capture *memory, struct capture_source *source,
                                  uint64_t timeout_ns)
{
    return pass(memory, source, MIN(timeout_ns, DRAIN_INTERVAL), false);
}

struct error *memory_capture_stop(struct memory_capture *memory, struct capture_source *source)
{
    if (memory->channel.shared)
        shared_memory_stop(&memory->channel.memory);
    struct error *error = pass(memory, source, 0, true);
    /* Those that were new in that pass may have ended too, and would seem to be alive together. */
    uint64_t now = monotonic_ns();
    look_at_processes(memory, now);
    read_cells(memory);
    forget_ended_processes(memory, now);
    shared_memory_stop(&memory->board_memory);
    if (!memory->has_heard)
        ledger_note_gap(&memory->ledger, "the agent did not start in the command, so no memory was "
                                         "recorded; check that it keeps LD_PRELOAD");
    return error;
}

static void note_left_out(struct memory_capture *memory, uint64_t bytes, const char *cause)
{
    if (!bytes)
        return;
    SCOPED_FREE char *text =
        xasprintf("about %.1f MB of allocations were left out, as %s; raise --memory-rate",
                  (double)bytes / 1e6, cause);
    ledger_write_gap(&memory->ledger, text);
    if (!memory->has_told_of_loss)
        observer_note(memory->options->observer, "%s", text);
}

/* The totals run from the start, since a later segment lacks what those blocks still hold. */
void memory_capture_end_segment(struct memory_capture *memory)
{
    uint64_t without_cell = memory->board->bytes_without_cell;
    uint64_t without_slot = memory->board->bytes_without_slot;
    note_left_out(memory, without_cell, "the table of sampled blocks was full");
    note_left_out(memory, without_slot, "the recorder fell behind");
    memory->has_told_of_loss = without_cell || without_slot;
}
