#include "record/write/segment_writer.h"

enum { MOST_REMEMBERED_ADDRESSES = 1 << 16 };

/* The thread and the sample that are being written. */
struct sample_context {
    struct segment_writer *writer;
    struct traced_process *process;
    struct record_origin origin;
    const mixed_frame_vec *frames;
};

void segment_writer_begin(struct segment_writer *writer, struct perfdata_writer file)
{
    writer->number++;
    writer->file = file;
    vec_extend_to(&writer->periods, file.event_count);
    perf_symbols_init(&writer->perf_symbols);
    perfdata_writer_begin(&writer->file);
    vec_for_each (mapping, &writer->kernel->mappings)
        perfdata_write_mapping(&writer->file, (struct record_origin){.pid = -1}, mapping);
}

void segment_writer_clear(struct segment_writer *writer)
{
    perfdata_writer_deinit(&writer->file);
    perf_symbols_deinit(&writer->perf_symbols);
    map_deinit(&writer->binary_numbers);
    map_deinit(&writer->python_numbers);
    map_deinit(&writer->import_names);
    python_imports_deinit(&writer->imports);
    map_deinit(&writer->functions);
    map_deinit(&writer->kernel_addresses);
    map_deinit(&writer->main_runs.known);
    map_for_each (entry, &writer->jit_names)
        jit_names_destroy(entry->pointer, &writer->jit_totals);
    map_deinit(&writer->jit_names);
    vec_deinit(&writer->unnamed);
    vec_deinit(&writer->chain);
    vec_deinit(&writer->periods);
    *writer = (struct segment_writer){.tasks = writer->tasks,
                                      .kernel = writer->kernel,
                                      .number = writer->number,
                                      .jit_totals = writer->jit_totals};
}

static bool is_new_in(struct map *set, uint64_t key)
{
    return !map_insert(set, key)->value++;
}

static uint32_t number_binary(struct segment_writer *writer, const struct binary *binary,
                              bool in_kernel)
{
    struct map_entry *entry =
        map_insert(&writer->binary_numbers, map_key_of(in_kernel, binary->index));
    if (entry->value)
        return entry->value - 1;
    entry->value = writer->binary_numbers.count;
    struct embedded_binary description =
        in_kernel ? writer->kernel->mappings.items[binary->index].binary
                  : writer->tasks->binaries.items[binary->index].description;
    description.number = entry->value - 1;
    const struct user *user = binary_user(binary);
    description.uid = user->uid;
    description.gid = user->gid;
    description.groups = user->groups.items;
    description.group_count = user->groups.count;
    names_add_binary(&writer->file.names, &description);
    description.path = binary->kind == BINARY_KERNEL ? "[kernel.kallsyms]" : description.path;
    if (description.build_id_size)
        perfdata_writer_add_build_id(&writer->file, &description);
    return description.number;
}

static void name_place(struct segment_writer *writer, struct unnamed_place place)
{
    struct binary *binary =
        place.binary ? place.binary : kernel_code_find(writer->kernel, place.offset);
    if (!binary)
        return;
    uint32_t number = number_binary(writer, binary, !place.binary);
    struct binary_function found;
    if (binary_function_at(binary, place.offset, &found) &&
        is_new_in(&writer->functions, hash_pair(hash_pair(found.offset, number), found.size)))
        names_add_function(&writer->file.names,
                           &(struct embedded_function){.binary = number,
                                                       .offset = found.offset,
                                                       .size = found.size,
                                                       .address = found.address,
                                                       .name = found.name,
                                                       .size_is_assumed = found.size_is_assumed,
                                                       .unit = found.unit});
}

void segment_writer_follow_jit(struct segment_writer *writer)
{
    SCOPED(vec_deinit) VEC(struct jit_names *) ended = {0};
    map_for_each (entry, &writer->jit_names) {
        struct jit_names *names = entry->pointer;
        jit_update(names->binary, names->latest);
        if (!map_find(&writer->tasks->processes, (uint32_t)jit_pid(names->binary)))
            vec_push(&ended, names);
    }
    vec_for_each (names, &ended) {
        map_remove(&writer->jit_names, (*names)->binary->index);
        jit_release((*names)->binary);
        jit_names_destroy(*names, &writer->jit_totals);
    }
}

void segment_writer_end_round(struct segment_writer *writer)
{
    segment_writer_follow_jit(writer);
    vec_for_each (place, &writer->unnamed)
        name_place(writer, *place);
    writer->unnamed.count = 0;
    perfdata_writer_end_round(&writer->file);
}

void segment_writer_finish(struct segment_writer *writer)
{
    segment_writer_end_round(writer);
    perf_symbols_add_build_id(&writer->perf_symbols, &writer->file);
    perfdata_writer_finish(&writer->file);
}

static void describe_kernel_address(struct segment_writer *writer, uint64_t address)
{
    if (is_new_in(&writer->kernel_addresses, address))
        vec_push(&writer->unnamed, (struct unnamed_place){NULL, address});
}

static void describe_mapping(const struct sample_context *context, const struct mapping *mapping)
{
    struct segment_writer *writer = context->writer;
    const struct binary *binary = mapping->binary;
    if (!is_new_in(&context->process->written.mappings, mapping->start))
        return;
    struct written_mapping written = {.start = mapping->start,
                                      .end = mapping->end,
                                      .file_offset = mapping->file_offset,
                                      .binary =
                                          writer->tasks->binaries.items[binary->index].description,
                                      .executable = mapping->executable};
    /* JIT code from before a fork is named by the parent, for which the path of its map stands. */
    if (binary->kind == BINARY_JIT && jit_pid(binary) != context->process->pid) {
        written.binary.path = binary->path;
        written.file_offset = mapping->start;
    }
    perfdata_write_mapping(&writer->file, context->origin, &written);
}

static void describe_jit_address(const struct sample_context *context, struct binary *binary,
                                 uint64_t address)
{
    struct segment_writer *writer = context->writer;
    struct map_entry *entry = map_insert(&writer->jit_names, binary->index);
    if (!entry->pointer)
        entry->pointer = jit_names_create(binary, number_binary(writer, binary, false),
                                          &writer->file.names, writer->number);
    struct jit_names *names = entry->pointer;
    jit_survey(binary, context->process->space);
    jit_names_add(names, address, context->origin.time);
    if (!writer->innermost_jit.names) {
        writer->innermost_jit.names = names;
        writer->innermost_jit.address = address;
    }
    if (names->has_runtime_mapping || !jit_runtime_of(binary))
        return;
    /* A reader tells the runtime by this. */
    names->has_runtime_mapping = true;
    vec_for_each (mapping, &context->process->space->mappings)
        if (jit_runtime_in(mapping->binary->name))
            describe_mapping(context, mapping);
}

static void describe_user_address(const struct sample_context *context, uint64_t address)
{
    struct written_space *written = &context->process->written;
    if (map_find(&written->addresses, address))
        return;
    const struct mapping *mapping = address_space_find(context->process->space, address);
    if (!mapping)
        return;
    describe_mapping(context, mapping);
    if (mapping->binary->kind == BINARY_JIT) {
        describe_jit_address(context, mapping->binary, address);
        return;
    }
    if (written->addresses.count == MOST_REMEMBERED_ADDRESSES) {
        map_deinit(&written->addresses);
    }
    map_insert(&written->addresses, address);
    /* At once, since the file may be overwritten as soon as the process ends. */
    name_place(context->writer,
               (struct unnamed_place){mapping->binary, mapping_offset(mapping, address)});
}

static void describe_address(const struct sample_context *context, uint64_t address)
{
    if ((int64_t)address < 0)
        describe_kernel_address(context->writer, address);
    else
        describe_user_address(context, address);
}

/* Once for each file, from the first process that is seen to run it. */
static const char *import_name_of(const struct sample_context *context, string_id file)
{
    struct segment_writer *writer = context->writer;
    const struct python_codes *codes = &writer->tasks->mixer.codes;
    struct map_entry *known = map_insert(&writer->import_names, file);
    if (!known->pointer)
        known->pointer = (void *)python_import_name(
            &writer->imports,
            &(struct python_import_query){
                .memory = memory_of_process(context->process->pid),
                .target =
                    context->process->python ? &context->process->python->interpreter.target : NULL,
                .path = string_text(&codes->strings, file),
                .script = mixed_stack_script(codes, context->frames)});
    return known->pointer;
}

static uint32_t number_python_function(const struct sample_context *context, uint32_t index)
{
    struct segment_writer *writer = context->writer;
    struct map_entry *entry = map_insert(&writer->python_numbers, index);
    if (entry->value)
        return entry->value;
    entry->value = writer->python_numbers.count;
    struct embedded_python_function function = {
        .number = entry->value, .name = "[GIL wait]", .file = "<interpreter>"};
    if (index != GIL_WAIT_FUNCTION) {
        const struct python_codes *codes = &writer->tasks->mixer.codes;
        const struct python_function *known = &codes->functions.items[index];
        function.name = string_text(&codes->strings, known->name);
        function.file = string_text(&codes->strings, known->file);
        function.first_line = known->first_line;
        function.import_name = import_name_of(context, known->file);
    }
    names_add_python_function(&writer->file.names, &function);
    perf_symbols_add(&writer->perf_symbols, &function);
    return function.number;
}

static uint64_t synthetic_address_of(const struct sample_context *context,
                                     const struct mixed_frame *frame)
{
    struct segment_writer *writer = context->writer;
    if (!context->process->written.has_python) {
        struct written_mapping mapping = perf_symbols_mapping(&writer->perf_symbols);
        perfdata_write_mapping(&writer->file, context->origin, &mapping);
        context->process->written.has_python = true;
    }
    if (frame->kind == MIXED_NO_CPU)
        return ADDRESS_NO_CPU;
    if (frame->kind == MIXED_GREENLET)
        return ADDRESS_GREENLET;
    if (frame->kind != MIXED_PYTHON)
        return frame->kind == MIXED_GAP ? ADDRESS_GAP : ADDRESS_TRUNCATED;
    return synthetic_address(number_python_function(context, frame->place.function),
                             frame->place.line);
}

/* A reader takes the first native address as exact, and the rest as return addresses. */
static void add_user_frames(const struct sample_context *context, const mixed_frame_vec *frames)
{
    u64_vec *chain = &context->writer->chain;
    bool is_caller = false;
    vec_push(chain, PERF_CONTEXT_USER);
    vec_for_each (frame, frames) {
        if (frame->kind != MIXED_NATIVE) {
            vec_push(chain, synthetic_address_of(context, frame));
            continue;
        }
        uint64_t place = frame->pc - frame->is_return_address;
        /* A torn pc must pass neither for a Python frame nor for a context. */
        if (place >= SYNTHETIC_BASE - 1) {
            vec_push(chain,
                     synthetic_address_of(context, &(struct mixed_frame){.kind = MIXED_TRUNCATED}));
            return;
        }
        describe_user_address(context, place);
        vec_push(chain, place + is_caller);
        is_caller = true;
    }
}

static void add_kernel_frames(struct segment_writer *writer, const struct raw_sample *sample)
{
    vec_push(&writer->chain, PERF_CONTEXT_KERNEL);
    vec_append(&writer->chain, sample->kernel_frames, sample->kernel_depth);
    for (size_t i = 0; i < sample->kernel_depth; i++)
        describe_kernel_address(writer, sample->kernel_frames[i] - (i > 0));
}

static void write_comm(const struct sample_context *context, struct traced_thread *thread)
{
    struct segment_writer *writer = context->writer;
    if (!thread || thread->comm_segment == writer->number || !*thread->comm)
        return;
    struct record_origin origin = context->origin;
    origin.tid = thread->tid;
    perfdata_write_comm(&writer->file, origin, thread->comm, false);
    thread->comm_segment = writer->number;
}

struct written_sample segment_prepare_sample(struct segment_writer *writer,
                                             struct traced_thread *thread,
                                             const struct raw_sample *sample,
                                             const mixed_frame_vec *frames)
{
    struct traced_process *process = thread->process;
    size_t size_before = writer->file.records.size;
    struct sample_context context = {
        .writer = writer, .process = process, .origin = sample->origin, .frames = frames};
    context.origin.event = 0;
    if (process->written.segment != writer->number) {
        written_space_clear(&process->written);
        process->written.segment = writer->number;
        write_comm(&context, map_find_pointer(&writer->tasks->threads, (uint32_t)process->pid));
    }
    /* A reader sorts by time, and a sample that comes a moment late must follow its mappings. */
    context.origin.time = MAX(context.origin.time, process->written.time);
    write_comm(&context, thread);
    if (thread->name.text && thread->name.segment != writer->number) {
        names_add_thread(&writer->file.names, thread->tid, thread->name.text);
        thread->name.segment = writer->number;
    }
    writer->innermost_jit.names = NULL;
    describe_address(&context, sample->ip);
    for (uint32_t i = 0; i < sample->details.branch_count; i++) {
        describe_address(&context, sample->details.branches[i].from);
        describe_address(&context, sample->details.branches[i].to);
    }
    writer->chain.count = 0;
    if (sample->kernel_depth)
        add_kernel_frames(writer, sample);
    if (frames->count)
        add_user_frames(&context, frames);
    bool is_all_python = !sample->ip && !sample->kernel_depth && frames->count &&
                         frames->items[0].kind == MIXED_PYTHON;
    uint64_t ip = is_all_python ? writer->chain.items[1] : sample->ip;
    if (process->python)
        main_runs_fold(&writer->main_runs, process, &writer->chain, &writer->file.names);
    if (writer->file.records.size != size_before)
        process->written.time = context.origin.time;
    context.origin.event = sample->origin.event;
    writer->periods.items[sample->origin.event] += sample->details.period;
    return (struct written_sample){.origin = context.origin,
                                   .details = sample->details,
                                   .misc = sample->misc,
                                   .ip = ip,
                                   .chain = writer->chain.items,
                                   .chain_length = writer->chain.count};
}

void segment_write_sample(struct segment_writer *writer, struct traced_thread *thread,
                          const struct raw_sample *sample, const mixed_frame_vec *frames)
{
    struct written_sample written = segment_prepare_sample(writer, thread, sample, frames);
    perfdata_write_sample(&writer->file, &written);
    if (writer->innermost_jit.names)
        jit_names_count(writer->innermost_jit.names, writer->innermost_jit.address,
                        frames->count && vec_last(frames)->kind == MIXED_TRUNCATED);
}

void segment_write_switch(struct segment_writer *writer, struct traced_thread *thread,
                          const struct written_switch *change)
{
    write_comm(&(struct sample_context){.writer = writer, .origin = change->origin}, thread);
    perfdata_write_switch(&writer->file, change);
}

static struct embedded_place place_of(const struct sample_context *context,
                                      const struct mixed_frame *frame)
{
    if (frame->kind != MIXED_NATIVE)
        return (struct embedded_place){.offset = synthetic_address_of(context, frame)};
    uint64_t address = frame->pc - frame->is_return_address;
    const struct mapping *mapping = address_space_find(context->process->space, address);
    if (!mapping)
        return (struct embedded_place){.offset = ADDRESS_GAP};
    return (struct embedded_place){.binary_plus_one =
                                       number_binary(context->writer, mapping->binary, false) + 1,
                                   .offset = mapping_offset(mapping, address)};
}

/* Its stack is part of a sample's, so all its functions have been named. */
void segment_write_stall(struct segment_writer *writer, const struct traced_thread *thread,
                         struct stall_times times, const mixed_frame_vec *frames)
{
    struct traced_process *process = thread->process;
    struct sample_context context = {
        .writer = writer,
        .process = process,
        .origin = {.pid = process->pid, .tid = thread->tid, .time = times.start},
        .frames = frames};
    SCOPED(vec_deinit) VEC(struct embedded_place) places = {0};
    for (size_t at = 0; at < MIN(frames->count, LONGEST_STALL_STACK); at++)
        vec_push(&places, place_of(&context, &frames->items[at]));
    names_add_stall(&writer->file.names, &(struct embedded_stall){.pid = process->pid,
                                                                  .tid = thread->tid,
                                                                  .times = times,
                                                                  .frames = places.items,
                                                                  .depth = places.count});
}
