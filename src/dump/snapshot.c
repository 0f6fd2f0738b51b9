#include "dump/snapshot.h"

#include "base/alloc.h"
#include "dump/snapshot_capture.h"
#include "python/imports.h"
#include "python/interpreter.h"
#include "record/tasks.h"
#include "symbols/symbolizer.h"

struct taker {
    struct snapshot *snapshot;
    const struct observer *observer;
    struct process_table processes;
    struct symbolizer symbolizer;
    struct stack_mixer mixer;
    struct python_process python;
    struct snapshot_capture capture;
    struct python_imports imports;
    u32_vec frames;
};

static void taker_deinit(struct taker *taker)
{
    vec_deinit(&taker->frames);
    python_imports_deinit(&taker->imports);
    snapshot_capture_deinit(&taker->capture);
    stack_mixer_deinit(&taker->mixer);
    symbolizer_deinit(&taker->symbolizer);
    process_table_deinit(&taker->processes);
    binary_store_destroy(taker->processes.store);
}

static struct address_space *space_of(struct taker *taker)
{
    return process_table_space(&taker->processes, taker->capture.live_tid);
}

static struct error *look_for_python(struct taker *taker)
{
    struct python_interpreter *found = &taker->python.interpreter;
    enum python_support support;
    TRY(python_locate(taker->capture.live_tid, found, &support));
    if (support == PYTHON_UNSUPPORTED) {
        SCOPED_FREE char *message = python_unsupported_message(found, "the process");
        observer_note(taker->observer, "%s", message);
    } else if (support == PYTHON_SUPPORTED) {
        taker->capture.python = &taker->python;
        taker->snapshot->python_version =
            string_intern(&taker->snapshot->catalog.strings, found->version);
    }
    return NULL;
}

static void map_code(struct taker *taker)
{
    vec_for_each (line, &taker->capture.maps.mappings) {
        if (!line->executable)
            continue;
        struct mapping_description mapping = describe_live_mapping(taker->capture.live_tid, line);
        process_table_map(&taker->processes, &mapping);
    }
}

static void add_python_frame(struct taker *taker, struct python_place place)
{
    struct catalog *catalog = &taker->snapshot->catalog;
    const struct python_codes *codes = &taker->mixer.codes;
    const struct python_function *function = &codes->functions.items[place.function];
    struct python_import_query query = {.memory = memory_of_process(taker->capture.live_tid),
                                        .target = &taker->python.interpreter.target,
                                        .path = string_text(&codes->strings, function->file)};
    struct frame frame = {.file = string_intern(&catalog->strings, query.path), .line = place.line};
    bool is_known = map_find(&catalog->python_files, frame.file);
    /* The frame's line tells namesakes apart, so they need no first line. */
    frame.function = catalog_add_python_function(
        catalog, string_text(&codes->strings, function->name), query.path,
        is_known ? "" : python_import_name(&taker->imports, &query), 0);
    vec_push(&taker->frames, catalog_add_frame(catalog, frame));
}

/* Each line reads "[<0>] do_nanosleep+0x6e/0x180", perhaps with a module after it. */
static void add_kernel_frames(struct taker *taker, const char *text)
{
    struct catalog *catalog = &taker->snapshot->catalog;
    for (const char *line = text; (line = strstr(line, ">] ")); line += strcspn(line, "\n")) {
        line += strlen(">] ");
        struct function function = {.layer = LAYER_KERNEL};
        function.name = string_intern_bytes(&catalog->strings, line, strcspn(line, "+\n"));
        function.module = catalog_add_module_path(catalog, "[kernel.kallsyms]");
        struct frame frame = {.function = catalog_add_function(catalog, function)};
        vec_push(&taker->frames, catalog_add_frame(catalog, frame));
    }
}

/* Makes the last frame one of its own, and moves that call's variables to it. */
static void take_locals(struct taker *taker, struct map *locals, uint32_t key)
{
    struct snapshot *snapshot = taker->snapshot;
    struct map_entry *entry = map_find(locals, key);
    if (!entry || !entry->pointer)
        return;
    frame_id *id = vec_last(&taker->frames);
    struct frame frame = snapshot->catalog.frames.items[*id];
    frame.address = snapshot->locals.count + 1;
    *id = catalog_add_frame(&snapshot->catalog, frame);
    map_insert(&snapshot->locals, *id)->pointer = entry->pointer;
    entry->pointer = NULL;
}

static void add_user_frame(struct taker *taker, const struct mixed_frame *frame)
{
    if (frame->kind == MIXED_PYTHON) {
        add_python_frame(taker, frame->place);
    } else if (frame->kind == MIXED_NATIVE) {
        uint64_t address = frame->pc - frame->is_return_address;
        const struct location *location = symbolize(
            &taker->symbolizer, address_space_find(space_of(taker), address), address, false);
        vec_append(&taker->frames, location->frames, location->count);
    } else {
        const char *marker = frame->kind == MIXED_GAP        ? MARKER_GAP
                             : frame->kind == MIXED_GREENLET ? MARKER_GREENLET
                                                             : MARKER_TRUNCATED;
        vec_push(&taker->frames, catalog_add_marker(&taker->snapshot->catalog, marker));
    }
}

static void add_thread(struct taker *taker, pid_t tid, struct captured_state *state)
{
    struct catalog *catalog = &taker->snapshot->catalog;
    SCOPED(vec_deinit) mixed_frame_vec mixed = {0};
    if (state->has_user_state)
        stack_mixer_build(&taker->mixer, tid, space_of(taker), taker->capture.python, &state->user,
                          &mixed);
    else
        vec_push(&mixed, (struct mixed_frame){.kind = MIXED_TRUNCATED});
    taker->frames.count = 0;
    add_kernel_frames(taker, buffer_string(&state->kernel_stack));
    vec_for_each (frame, &mixed) {
        add_user_frame(taker, frame);
        if (frame->kind == MIXED_PYTHON)
            take_locals(taker, &state->locals, frame->address);
    }
    string_id comm = string_intern(&catalog->strings, state->status.stat.comm);
    string_id name = string_intern(&catalog->strings, buffer_string(&state->python_name));
    stack_id stack = stack_intern(&catalog->stacks, taker->frames.items, taker->frames.count);
    vec_push(&taker->snapshot->threads, (struct thread_snapshot){.tid = tid,
                                                                 .name = name ?: comm,
                                                                 .comm = comm,
                                                                 .state = state->status.stat.state,
                                                                 .gil = state->gil,
                                                                 .stack = stack});
}

static stack_id stack_of_task(struct taker *taker, const struct task_snapshot *task,
                              struct map *locals)
{
    const struct python_raw_frame *raw = taker->snapshot->tasks.raw_frames.items;
    taker->frames.count = 0;
    for (size_t at = task->first_frame + task->frame_count; at-- > task->first_frame;) {
        struct python_place place;
        if (python_codes_find(&taker->mixer.codes, &raw[at], &place) != PYTHON_FOUND)
            continue;
        add_python_frame(taker, place);
        take_locals(taker, locals, at);
    }
    return stack_intern(&taker->snapshot->catalog.stacks, taker->frames.items, taker->frames.count);
}

static void add_tasks(struct taker *taker)
{
    struct task_tree *tree = &taker->snapshot->tasks;
    struct catalog *catalog = &taker->snapshot->catalog;
    vec_for_each (task, &tree->tasks) {
        task->lines = stack_of_task(taker, task, &(struct map){0});
        task->stack = stack_of_task(taker, task, &taker->capture.task_locals);
    }
    task_tree_arrange(tree, &catalog->strings);
    if (tree->flaw)
        observer_note(taker->observer, "asyncio tasks of process %d are missing: %s",
                      taker->snapshot->pid, tree->flaw);
}

static void read_arguments(struct snapshot *snapshot, pid_t tid)
{
    SCOPED(buffer_deinit) struct buffer line = {0};
    error_destroy(proc_read(tid, "cmdline", &line));
    const char *text = buffer_string(&line);
    for (size_t at = 0; at < line.size; at += strlen(text + at) + 1)
        vec_push(&snapshot->arguments, string_intern(&snapshot->catalog.strings, text + at));
}

static struct error *find_process(pid_t id, struct snapshot *snapshot,
                                  struct snapshot_capture *capture)
{
    struct proc_status status;
    TRY(proc_read_status(id, &status));
    if (status.stat.is_kernel_thread)
        return error_new("%d is a kernel thread; its stack is in /proc/%d/stack", id, id);
    snapshot->pid = capture->pid = status.pid;
    snapshot->parent_pid = status.stat.parent_pid;
    SCOPED(vec_deinit) u32_vec tids = {0};
    vec_push(&tids, status.pid);
    TRY(proc_list_threads(status.pid, &tids));
    vec_for_each (tid, &tids)
        if (proc_is_alive(capture->live_tid = *tid))
            return NULL;
    return proc_error_gone(id);
}

struct error *snapshot_take(struct snapshot *snapshot, pid_t id, const struct observer *observer)
{
    struct binary_store_options options = {.is_live = true, .observer = observer};
    SCOPED(taker_deinit)
    struct taker taker = {
        .snapshot = snapshot,
        .observer = observer,
        .processes = {.store = binary_store_create(&options)},
        .symbolizer = {.catalog = &snapshot->catalog, .inlines = true, .source_lines = true},
        .capture = {.codes = &taker.mixer.codes,
                    .tasks = &snapshot->tasks,
                    .task_names = &snapshot->catalog.strings,
                    .local_strings = snapshot->reads_locals ? &snapshot->catalog.strings : NULL}};
    TRY(find_process(id, snapshot, &taker.capture));
    read_arguments(snapshot, taker.capture.live_tid);
    TRY(look_for_python(&taker));
    TRY(snapshot_capture_run(&taker.capture));
    map_code(&taker);
    map_for_each (entry, &taker.capture.threads)
        if (((struct captured_state *)entry->pointer)->is_present)
            add_thread(&taker, entry->key, entry->pointer);
    add_tasks(&taker);
    catalog_settle_names(&snapshot->catalog);
    vec_sort(&snapshot->threads, compare_u32);
    return snapshot->threads.count ? NULL : proc_error_gone(id);
}

void snapshot_deinit(struct snapshot *snapshot)
{
    catalog_deinit(&snapshot->catalog);
    vec_deinit(&snapshot->arguments);
    vec_deinit(&snapshot->threads);
    task_tree_deinit(&snapshot->tasks);
    locals_map_deinit(&snapshot->locals);
}
