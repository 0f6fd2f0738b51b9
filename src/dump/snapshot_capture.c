#include "dump/snapshot_capture.h"

#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/text.h"
#include "python/remote.h"
#include "python/threads.h"
#include "target/pause.h"

enum { LARGEST_COPY = 8 << 20, LARGEST_GUESSED_COPY = 256 << 10 };

static struct captured_state *state_of(struct snapshot_capture *capture, pid_t tid)
{
    struct map_entry *entry = map_insert(&capture->threads, tid);
    if (!entry->pointer) {
        struct captured_state *state = entry->pointer = xcalloc(1, sizeof *state);
        error_destroy(proc_read_status(tid, &state->status));
    }
    return entry->pointer;
}

/* What the pause itself would change. */
static struct error *read_states(struct snapshot_capture *capture)
{
    SCOPED(vec_deinit) u32_vec tids = {0};
    TRY(proc_list_threads(capture->pid, &tids));
    vec_for_each (tid, &tids) {
        struct captured_state *state = state_of(capture, *tid);
        if (state->status.stat.state != 'R')
            error_destroy(proc_read(*tid, "stack", &state->kernel_stack));
    }
    return NULL;
}

static struct stack_copy copy_memory(pid_t tid, uint64_t start, uint64_t end)
{
    struct target_memory memory = memory_of_process(tid);
    void *bytes = xmalloc(end - start);
    return (struct stack_copy){.address = start,
                               .bytes = bytes,
                               .size = memory_read_some(&memory, bytes, end - start, start)};
}

static bool holds(const struct proc_mapping *mapping, uint64_t address)
{
    return address >= mapping->start && address < mapping->end;
}

/* Or NULL. */
static const struct proc_mapping *mapping_at(const struct proc_maps *maps, uint64_t address)
{
    size_t after = vec_index_after(&maps->mappings, start, address);
    const struct proc_mapping *mapping = after ? &maps->mappings.items[after - 1] : NULL;
    return mapping && holds(mapping, address) ? mapping : NULL;
}

static const struct proc_mapping *main_stack(const struct proc_maps *maps)
{
    vec_for_each (mapping, &maps->mappings)
        if (text_equals(mapping->path, "[stack]"))
            return mapping;
    return NULL;
}

/* On an alternate stack nothing tells how much of the thread's own is in use. */
static void copy_stacks(const struct snapshot_capture *capture, pid_t tid, uint64_t thread_pointer,
                        struct user_state *user)
{
    uint64_t sp = user->registers.values[REGISTER_SP];
    bool is_main = tid == capture->pid;
    const struct proc_mapping *used = mapping_at(&capture->maps, sp);
    const struct proc_mapping *own =
        is_main ? main_stack(&capture->maps) : mapping_at(&capture->maps, thread_pointer);
    if (used) {
        uint64_t start = MAX(sp - HOST_RED_ZONE, used->start);
        uint64_t top = !is_main && used == own && thread_pointer > sp ? thread_pointer : used->end;
        size_t most = is_main || used == own ? LARGEST_COPY : LARGEST_GUESSED_COPY;
        user->stacks[0] = copy_memory(tid, start, MIN(top, start + most));
    }
    if (own && own != used) {
        uint64_t top = is_main ? own->end : thread_pointer;
        user->stacks[1] = copy_memory(tid, top - MIN(top - own->start, LARGEST_GUESSED_COPY), top);
    }
}

static void read_locals(const struct python_objects *objects, struct python_walked walked,
                        struct string_table *strings, struct map *locals)
{
    for (uint32_t at = 0; at < walked.stack->count; at++) {
        const struct python_raw_frame *frame = &walked.stack->frames[at];
        if (frame->instruction < PYTHON_NOT_STARTED || frame->key == PYTHON_MISSING ||
            map_find(locals, frame->address))
            continue;
        python_local_vec *variables = xcalloc(1, sizeof *variables);
        map_insert(locals, frame->address)->pointer = variables;
        python_read_locals(objects, walked.addresses[at], strings, variables);
    }
}

void locals_map_deinit(struct map *locals)
{
    map_for_each (entry, locals) {
        python_local_vec *variables = entry->pointer;
        if (variables)
            vec_deinit(variables);
        free(variables);
    }
    map_deinit(locals);
}

static void read_python(struct snapshot_capture *capture, struct python_remote *remote,
                        const struct map *python_threads, const struct paused_thread *thread,
                        struct captured_state *state)
{
    struct python_walked walked = python_remote_walk(remote, state->thread_pointer);
    const struct python_stack *stack = walked.stack;
    size_t size = stack->count * sizeof *stack->frames;
    state->user.python = (struct python_frames){
        .items = memcpy(xmalloc(size + 1), stack->frames, size),
        .count = stack->count,
        .end = stack->end,
    };
    state->user.has_python = true;
    if (stack->held_gil)
        state->gil = GIL_HELD;
    else if (thread->registers.call == SYS_futex &&
             python_is_in_gil(memory_of_process(capture->live_tid), capture->python,
                              thread->registers.arguments[0]))
        state->gil = GIL_AWAITED;
    struct python_objects objects = python_remote_objects(remote);
    if (capture->local_strings)
        read_locals(&objects, walked, capture->local_strings, &state->locals);
    const struct map_entry *object = map_find(python_threads, state->thread_pointer);
    if (object)
        python_thread_name(&objects, object->value, &state->python_name);
}

/* Python knows a thread by its pthread_t, which serves for all that its pointer does. */
static void take_python_ids(struct snapshot_capture *capture, const struct map *python_threads)
{
    map_for_each (entry, &capture->threads) {
        struct captured_state *state = entry->pointer;
        uint64_t id = state->thread_pointer;
        while (HOST_IS_THREAD(id, state->thread_pointer) && !map_find(python_threads, id))
            id -= sizeof id;
        if (HOST_IS_THREAD(id, state->thread_pointer))
            state->thread_pointer = id;
    }
}

/* A thread that is blocked in the kernel cannot be stopped, but /proc shows where it is. */
static bool read_blocked_registers(pid_t tid, struct registers *registers)
{
    struct proc_call call;
    if (proc_read_call(tid, tid, &call))
        return false;
    registers_set(registers, REGISTER_SP, call.sp);
    registers_set(registers, REGISTER_PC, call.pc);
    return true;
}

static void read_registers(const struct paused_thread *thread, struct captured_state *state)
{
    if (thread->is_stopped)
        state->user.registers = registers_from_pt_regs(thread->registers.saved);
    state->thread_pointer = thread->registers.thread_pointer;
    state->has_user_state =
        thread->is_stopped || read_blocked_registers(thread->tid, &state->user.registers);
    state->is_present = state->has_user_state || proc_is_alive(thread->tid);
}

/* The C library puts a thread's pointer just above its stack. 0 if no key of `pointers` is there.
 */
static uint64_t pointer_above(const struct proc_maps *maps, const struct map *pointers, uint64_t sp)
{
    const struct proc_mapping *stack = mapping_at(maps, sp);
    uint64_t nearest = 0;
    map_for_each (entry, pointers)
        if (stack && entry->key > sp && entry->key < (nearest ?: stack->end))
            nearest = entry->key;
    return nearest;
}

/*
 * The pointer of a thread that could not be stopped is one of those that Python knows. The main
 * thread's is not above its stack, so it gets the one that is left over when all others have
 * theirs.
 */
static void find_blocked_pointers(struct snapshot_capture *capture, const struct map *pointers)
{
    SCOPED(map_deinit) struct map taken = {0};
    map_for_each (entry, &capture->threads)
        map_insert(&taken, ((struct captured_state *)entry->pointer)->thread_pointer);
    size_t unplaced = 0;
    map_for_each (entry, &capture->threads) {
        struct captured_state *state = entry->pointer;
        if (!state->thread_pointer && state->has_user_state) {
            uint64_t sp = state->user.registers.values[REGISTER_SP];
            uint64_t pointer = pointer_above(&capture->maps, pointers, sp);
            if (!map_find(&taken, pointer))
                state->thread_pointer = map_insert(&taken, pointer)->key;
        }
        unplaced += state->is_present && !state->thread_pointer;
    }
    SCOPED(vec_deinit) u64_vec left = {0};
    map_for_each (entry, pointers)
        if (!map_find(&taken, entry->key))
            vec_push(&left, entry->key);
    struct captured_state *first = map_find_pointer(&capture->threads, capture->pid);
    if (unplaced == 1 && left.count == 1 && first && first->has_user_state &&
        !first->thread_pointer)
        first->thread_pointer = *left.items;
}

static void read_task_locals(struct snapshot_capture *capture, const struct python_objects *objects)
{
    vec_for_each (task, &capture->tasks->tasks) {
        size_t end = task->first_frame + task->frame_count;
        /* Those of a running task are shown with its thread. */
        for (size_t at = task->first_frame; task->state != ASYNCIO_RUNNING && at < end; at++) {
            python_local_vec *variables = xcalloc(1, sizeof *variables);
            map_insert(&capture->task_locals, at)->pointer = variables;
            python_read_locals(objects, capture->tasks->frame_addresses.items[at],
                               capture->local_strings, variables);
        }
    }
}

static void read_tasks(struct snapshot_capture *capture)
{
    struct asyncio_process process = {.memory = memory_of_process(capture->live_tid),
                                      .target = capture->python->interpreter.target,
                                      .own_pid = state_of(capture, capture->pid)->status.inner_tid};
    task_tree_read(capture->tasks, &process, capture->codes, capture->task_names);
    map_deinit(&process.kinds);
}

static void read_paused(void *context, const paused_thread_vec *threads)
{
    struct snapshot_capture *capture = context;
    error_destroy(proc_read_maps(capture->live_tid, &capture->maps));
    vec_for_each (thread, threads)
        read_registers(thread, state_of(capture, thread->tid));
    SCOPED(python_remote_scoped) struct python_remote *remote = NULL;
    SCOPED(map_deinit) struct map python_threads = {0};
    if (capture->python) {
        const struct python_target *target = &capture->python->interpreter.target;
        remote = python_remote_create(memory_of_process(capture->live_tid), target, capture->codes);
        struct python_objects objects = python_remote_objects(remote);
        python_list_threads(&objects, target, &python_threads);
        take_python_ids(capture, python_remote_threads(remote));
        find_blocked_pointers(capture, python_remote_threads(remote));
        read_tasks(capture);
        if (capture->local_strings)
            read_task_locals(capture, &objects);
    }
    vec_for_each (thread, threads) {
        struct captured_state *state = state_of(capture, thread->tid);
        if (state->has_user_state)
            copy_stacks(capture, thread->tid, state->thread_pointer, &state->user);
        if (state->thread_pointer && remote)
            read_python(capture, remote, &python_threads, thread, state);
    }
}

struct error *snapshot_capture_run(struct snapshot_capture *capture)
{
    TRY(read_states(capture));
    return pause_process(capture->pid, read_paused, capture);
}

void snapshot_capture_deinit(struct snapshot_capture *capture)
{
    map_for_each (entry, &capture->threads) {
        struct captured_state *state = entry->pointer;
        buffer_deinit(&state->kernel_stack);
        buffer_deinit(&state->python_name);
        locals_map_deinit(&state->locals);
        for (size_t i = 0; i < COUNT_OF(state->user.stacks); i++)
            free((void *)state->user.stacks[i].bytes);
        free((void *)state->user.python.items);
        free(state);
    }
    map_deinit(&capture->threads);
    locals_map_deinit(&capture->task_locals);
    proc_maps_deinit(&capture->maps);
}
