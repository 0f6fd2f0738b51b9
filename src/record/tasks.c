#include "record/tasks.h"

#include <sys/sysmacros.h>

#include "base/alloc.h"
#include "unwind/go.h"

void task_table_init(struct task_table *tasks, const struct observer *observer)
{
    struct binary_store_options options = {.is_live = true, .observer = observer};
    *tasks =
        (struct task_table){.spaces.store = binary_store_create(&options), .observer = observer};
}

void written_space_clear(struct written_space *written)
{
    map_deinit(&written->mappings);
    map_deinit(&written->addresses);
    *written = (struct written_space){0};
}

static void process_destroy(struct traced_process *process)
{
    written_space_clear(&process->written);
    python_thread_names_deinit(&process->thread_names);
    free(process->python);
    free(process);
}

static void thread_destroy(struct traced_thread *thread)
{
    vec_deinit(&thread->blocked.kernel_frames);
    vec_deinit(&thread->blocked.frames);
    stall_watch_deinit(&thread->stall);
    free(thread->name.text);
    free(thread);
}

static void traced_binary_deinit(struct traced_binary *binary)
{
    free((char *)binary->description.path);
    free(binary->interpreter);
}

void task_table_deinit(struct task_table *tasks)
{
    map_for_each (entry, &tasks->threads)
        thread_destroy(entry->pointer);
    map_for_each (entry, &tasks->processes)
        process_destroy(entry->pointer);
    vec_for_each (binary, &tasks->binaries)
        traced_binary_deinit(binary);
    vec_deinit(&tasks->binaries);
    vec_deinit(&tasks->changed);
    map_deinit(&tasks->threads);
    map_deinit(&tasks->processes);
    stack_mixer_deinit(&tasks->mixer);
    process_table_deinit(&tasks->spaces);
    binary_store_destroy(tasks->spaces.store);
}

/* Copies `python`, which may be NULL. */
static void set_python(struct task_table *tasks, struct traced_process *process,
                       const struct python_process *python)
{
    python_thread_names_deinit(&process->thread_names);
    free(process->python);
    process->python = python ? memcpy(xmalloc(sizeof *python), python, sizeof *python) : NULL;
    vec_push(&tasks->changed, process->pid);
}

static struct traced_process *add_process(struct task_table *tasks, int32_t pid)
{
    struct map_entry *entry = map_insert(&tasks->processes, (uint32_t)pid);
    if (!entry->pointer) {
        struct traced_process *process = xmalloc(sizeof *process);
        *process = (struct traced_process){.pid = pid,
                                           .space = process_table_space(&tasks->spaces, pid),
                                           .needs_reading = pid > 0};
        entry->pointer = process;
    }
    return entry->pointer;
}

static void remove_thread(struct task_table *tasks, struct traced_thread *thread)
{
    struct traced_process *process = thread->process;
    map_remove(&tasks->threads, (uint32_t)thread->tid);
    thread_destroy(thread);
    if (--process->thread_count)
        return;
    vec_push(&tasks->changed, process->pid);
    python_codes_forget(&tasks->mixer.codes, process->pid);
    process_table_remove(&tasks->spaces, process->pid);
    map_remove(&tasks->processes, (uint32_t)process->pid);
    process_destroy(process);
}

static struct traced_thread *add_thread(struct task_table *tasks, struct traced_process *process,
                                        int32_t tid)
{
    struct traced_thread *thread = map_find_pointer(&tasks->threads, (uint32_t)tid);
    if (thread && thread->process == process)
        return thread;
    if (thread) /* its id has gone to another process */
        remove_thread(tasks, thread);
    thread = xmalloc(sizeof *thread);
    *thread = (struct traced_thread){.tid = tid, .process = process};
    process->thread_count++;
    map_insert(&tasks->threads, (uint32_t)tid)->pointer = thread;
    return thread;
}

void thread_set_comm(struct traced_thread *thread, const char *comm)
{
    if (strncmp(thread->comm, comm, sizeof thread->comm - 1) == 0)
        return;
    memset(thread->comm, 0, sizeof thread->comm);
    memcpy(thread->comm, comm, strnlen(comm, sizeof thread->comm - 1));
    thread->comm_segment = 0;
}

static void read_comm(struct traced_thread *thread)
{
    char comm[COMM_SIZE] = "swapper";
    if (!thread->tid || (thread->tid > 0 && proc_read_comm(thread->tid, comm)))
        thread_set_comm(thread, comm);
}

struct embedded_binary describe_binary(const struct binary *binary,
                                       const struct mapping_description *mapping)
{
    struct embedded_binary description = {.pid = mapping->pid,
                                          .path = mapping->path,
                                          .build_id_size = binary->build_id.size,
                                          .in_kernel = mapping->in_kernel};
    memcpy(description.build_id, binary->build_id.bytes, sizeof description.build_id);
    if (!description.build_id_size) {
        description.major = major(mapping->device);
        /* A minor has 20 bits. Those above tell apart the files that one inode has held. */
        description.minor = minor(mapping->device) | binary->generation << 20;
        description.inode = mapping->inode;
    }
    return description;
}

static void examine(struct task_table *tasks, struct traced_binary *traced, struct binary *binary)
{
    const struct elf_file *file = binary->kind == BINARY_FILE ? binary_file(binary) : NULL;
    if (!file)
        return;
    traced->is_examined = true;
    traced->has_go = go_target_of(file, 0).curg_offset;
    struct python_interpreter found;
    enum python_support support = python_recognise(file, &found);
    if (support == PYTHON_SUPPORTED) {
        found.collector = python_find_collector(file);
        traced->interpreter = memcpy(xmalloc(sizeof found), &found, sizeof found);
    }
    if (support == PYTHON_UNSUPPORTED) {
        SCOPED_FREE char *message = python_unsupported_message(&found, binary->path);
        observer_note(tasks->observer, "%s", message);
    }
}

static struct traced_binary *trace_binary(struct task_table *tasks, struct binary *binary,
                                          const struct mapping_description *mapping)
{
    vec_extend_to(&tasks->binaries, binary->index + 1);
    struct traced_binary *traced = &tasks->binaries.items[binary->index];
    if (!traced->is_examined && mapping->executable)
        examine(tasks, traced, binary);
    if (!traced->description.path) {
        traced->description = describe_binary(binary, mapping);
        traced->description.path = xstrdup(mapping->path);
    }
    return traced;
}

static bool overlaps_any(const struct address_space *space, uint64_t start, uint64_t end)
{
    vec_for_each (mapping, &space->mappings)
        if (mapping->start < end && start < mapping->end)
            return true;
    return false;
}

static void add_mapping(struct task_table *tasks, struct traced_process *process,
                        const struct mapping_description *mapping)
{
    if (process->written.segment && overlaps_any(process->space, mapping->start, mapping->end))
        written_space_clear(&process->written);
    struct binary *binary = process_table_map(&tasks->spaces, mapping);
    const struct traced_binary *traced = trace_binary(tasks, binary, mapping);
    const struct python_interpreter *found = traced->interpreter;
    const struct elf_file *file =
        mapping->executable && (found || traced->has_go) ? binary_file(binary) : NULL;
    uint64_t bias;
    bool is_code =
        file && elf_file_code_bias(file, mapping->start, mapping->end, mapping->file_offset, &bias);
    if (traced->has_go && is_code) {
        process->go = go_target_of(file, bias);
        vec_push(&tasks->changed, process->pid);
    }
    /* An extension that drags in a second, idle libpython does not displace the first. */
    if (process->python) {
        uint64_t evaluator = process->python->interpreter.evaluator_start;
        if (evaluator < mapping->start || evaluator >= mapping->end)
            return;
    }
    if (found && is_code)
        set_python(tasks, process,
                   &(struct python_process){.interpreter = python_interpreter_at(found, bias)});
    else if (process->python)
        set_python(tasks, process, NULL);
}

struct mapping_description describe_live_mapping(int32_t pid, const struct proc_mapping *line)
{
    return (struct mapping_description){
        .pid = pid,
        .start = line->start,
        .end = line->end,
        .file_offset = line->file_offset,
        .path = *line->path ? line->path : "//anon",
        .device = makedev(line->major, line->minor),
        .inode = line->inode,
        .executable = line->executable,
    };
}

static void read_mappings(struct task_table *tasks, struct traced_process *process, pid_t through)
{
    SCOPED(proc_maps_deinit) struct proc_maps maps = {0};
    error_destroy(proc_read_maps(through, &maps));
    vec_for_each (line, &maps.mappings) {
        if (!line->executable)
            continue;
        struct mapping_description mapping = describe_live_mapping(process->pid, line);
        const struct mapping *known = address_space_find(process->space, line->start);
        if (!known || known->start != line->start || known->end != line->end ||
            known->file_offset != line->file_offset ||
            known->binary != binary_store_get(tasks->spaces.store, &mapping))
            add_mapping(tasks, process, &mapping);
    }
}

void tasks_read_process(struct task_table *tasks, int32_t pid)
{
    struct traced_process *process = add_process(tasks, pid);
    process->needs_reading = false;
    if (!process->python)
        set_python(tasks, process, NULL);
    SCOPED(vec_deinit) u32_vec tids = {0};
    error_destroy(proc_list_threads(pid, &tids));
    add_thread(tasks, process, pid);
    vec_for_each (tid, &tids)
        read_comm(add_thread(tasks, process, (int32_t)*tid));
    read_mappings(tasks, process, pid);
    /* A main thread that has exited shows no mappings. */
    if (!process->space->mappings.count && tids.count > 1)
        read_mappings(tasks, process, (pid_t)*vec_last(&tids));
}

static struct traced_process *process_of(struct task_table *tasks, int32_t pid)
{
    struct traced_process *process = add_process(tasks, pid);
    if (process->needs_reading)
        tasks_read_process(tasks, pid);
    return process;
}

struct traced_thread *tasks_thread(struct task_table *tasks, int32_t pid, int32_t tid)
{
    struct traced_thread *thread = map_find_pointer(&tasks->threads, (uint32_t)tid);
    if (thread && thread->process->pid == pid && !thread->process->needs_reading)
        return thread;
    thread = add_thread(tasks, process_of(tasks, pid), tid);
    if (!*thread->comm)
        read_comm(thread);
    return thread;
}

void tasks_map(struct task_table *tasks, const struct mapping_description *mapping)
{
    if (mapping->pid > 0)
        add_mapping(tasks, process_of(tasks, mapping->pid), mapping);
}

/* An id may come round again before its last owner has been swept away. */
static struct traced_thread *start_thread(struct task_table *tasks, struct traced_process *process,
                                          int32_t tid)
{
    struct traced_thread *thread = add_thread(tasks, process, tid);
    thread_name_reset(&thread->name);
    thread->ended_at = 0;
    thread->is_blocked = false;
    return thread;
}

static struct traced_process *start_process(struct task_table *tasks, int32_t pid)
{
    struct traced_process *process = add_process(tasks, pid);
    process->needs_reading = false;
    written_space_clear(&process->written);
    return process;
}

struct traced_thread *tasks_exec(struct task_table *tasks, int32_t pid, int32_t tid)
{
    struct traced_process *process = start_process(tasks, pid);
    process->may_be_in_exec = true;
    process->go = (struct go_target){0};
    process_table_exec(&tasks->spaces, pid);
    set_python(tasks, process, NULL);
    return start_thread(tasks, process, tid);
}

void tasks_fork(struct task_table *tasks, int32_t pid, int32_t tid, int32_t parent_pid,
                int32_t parent_tid)
{
    const struct traced_thread *parent = tasks_thread(tasks, parent_pid, parent_tid);
    struct traced_process *process = parent->process;
    if (pid != parent_pid) {
        process = start_process(tasks, pid);
        process->needs_reading = parent_pid <= 0; /* one in another PID namespace */
        process_table_fork(&tasks->spaces, parent_pid, pid);
        process->go = parent->process->go;
        set_python(tasks, process, parent->process->python);
    }
    thread_set_comm(start_thread(tasks, process, tid), parent->comm);
}

void tasks_sweep(struct task_table *tasks, uint64_t time)
{
    SCOPED(vec_deinit) VEC(struct traced_thread *) ended = {0};
    map_for_each (entry, &tasks->threads) {
        struct traced_thread *thread = entry->pointer;
        if (thread->ended_at && thread->ended_at < time)
            vec_push(&ended, thread);
    }
    vec_for_each (thread, &ended)
        remove_thread(tasks, *thread);
    python_codes_age(&tasks->mixer.codes);
}

void tasks_close_unmapped(struct task_table *tasks)
{
    if (!process_table_close_unmapped(&tasks->spaces))
        return;
    rule_cache_deinit(&tasks->mixer.rules);
}

/* The stack of a thread that sleeps is kept from one segment to the next. */
static void compact_functions(struct task_table *tasks, const python_function_references *others)
{
    SCOPED(vec_deinit) python_function_references held = {0};
    vec_append(&held, others->items, others->count);
    map_for_each (entry, &tasks->threads) {
        struct traced_thread *thread = entry->pointer;
        vec_for_each (frame, &thread->blocked.frames)
            if (frame->kind == MIXED_PYTHON && frame->place.function != GIL_WAIT_FUNCTION)
                vec_push(&held, &frame->place.function);
    }
    python_codes_compact(&tasks->mixer.codes, &held);
}

static void compact_binaries(struct task_table *tasks)
{
    SCOPED(vec_deinit) u32_vec new_indexes = {0};
    process_table_compact(&tasks->spaces, &new_indexes);
    size_t kept = 0;
    for (size_t i = 0; i < tasks->binaries.count; i++) {
        if (new_indexes.items[i] == NO_ID)
            traced_binary_deinit(&tasks->binaries.items[i]);
        else
            tasks->binaries.items[kept++] = tasks->binaries.items[i];
    }
    tasks->binaries.count = kept;
}

void tasks_compact(struct task_table *tasks, const python_function_references *held)
{
    if (tasks->mixer.codes.has_dropped)
        compact_functions(tasks, held);
    compact_binaries(tasks);
}
