/* The records that are no samples: mappings, tasks, losses and embedded names. */
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "input/perf/reader.h"
#include "perfdata/features.h"

static struct occasion occasion_of(struct perf_reader *reader, const struct perfdata_record *record,
                                   int32_t pid, int32_t tid)
{
    struct perfdata_origin origin = perfdata_origin_of(&reader->file, record);
    if (!reader->file.events.items[origin.event].attr.sample_id_all) {
        origin.pid = pid;
        origin.tid = tid;
        origin.cpu = 0;
    }
    return (struct occasion){.event = origin.event,
                             .pid = origin.pid,
                             .tid = origin.tid,
                             .cpu = origin.cpu,
                             .time = origin.time,
                             .comm = thread_table_get(&reader->threads, pid, tid)->comm};
}

static struct error *announce_mapping(struct perf_reader *reader,
                                      const struct perfdata_record *record,
                                      const struct perfdata_mmap *mmap, const struct build_id *id)
{
    struct build_id_text id_text = build_id_text(id);
    struct mapping_detail detail = {
        .occasion = occasion_of(reader, record, mmap->pid, mmap->tid),
        .is_extended = record->type == PERF_RECORD_MMAP2,
        .states_build_id = mmap->build_id,
        .major = mmap->major,
        .minor = mmap->minor,
        .inode = mmap->inode,
        .inode_generation = mmap->inode_generation,
        .readable = mmap->protection & PROT_READ,
        .writable = mmap->protection & PROT_WRITE,
        .shared = mmap->flags & MAP_SHARED,
    };
    struct mapping_record mapping = {.pid = mmap->pid,
                                     .tid = mmap->tid,
                                     .time = detail.occasion.time,
                                     .start = mmap->start,
                                     .length = mmap->length,
                                     .file_offset = mmap->file_offset,
                                     .path = mmap->path,
                                     .build_id = id_text.hex,
                                     .executable = mmap->protection & PROT_EXEC,
                                     .detail = &detail};
    return reader->sink->mapping(reader->sink->context, &mapping);
}

static struct error *take_mapping(struct perf_reader *reader, const struct perfdata_record *record)
{
    struct perfdata_mmap mmap;
    TRY(record_decode_mmap(record, &mmap));
    unsigned cpu_mode = record_cpu_mode(record);
    struct mapping_description mapping = {
        .pid = mmap.pid,
        .start = mmap.start,
        .end = mmap.start + MIN(mmap.length, UINT64_MAX - mmap.start),
        .file_offset = mmap.file_offset,
        .path = mmap.path,
        .device = makedev(mmap.major, mmap.minor),
        .inode = mmap.inode,
        .executable = mmap.protection & PROT_EXEC,
        .in_kernel = cpu_mode == PERF_RECORD_MISC_KERNEL,
    };
    if (mmap.build_id)
        mapping.build_id = build_id_of(mmap.build_id, mmap.build_id_size);
    struct build_id id = mapping.build_id;
    if (cpu_mode != PERF_RECORD_MISC_GUEST_KERNEL) {
        const struct binary *binary = process_table_map(&reader->processes, &mapping);
        id = id.size ? id : binary->build_id;
        if (binary->kind == BINARY_FILE)
            reader_note_jit_mapping(reader, &mapping);
    }
    return reader->sink->mapping ? announce_mapping(reader, record, &mmap, &id) : NULL;
}

/* BPF programs and trampolines, each of which perf shows as a module of one function. */
static struct error *take_kernel_symbol(struct perf_reader *reader,
                                        const struct perfdata_record *record)
{
    struct perfdata_ksymbol symbol;
    TRY(record_decode_ksymbol(record, &symbol));
    struct mapping_description mapping = {.pid = NO_PID,
                                          .start = symbol.address,
                                          .end = symbol.address + symbol.length,
                                          .path = symbol.name,
                                          .executable = true,
                                          .in_kernel = true};
    if (symbol.is_removed || mapping.end <= mapping.start)
        return NULL;
    binary_add_embedded(process_table_map(&reader->processes, &mapping),
                        &(struct binary_function){.offset = symbol.address,
                                                  .size = symbol.length,
                                                  .address = symbol.address,
                                                  .name = symbol.name});
    return NULL;
}

static void apply_comm(struct perf_reader *reader, const struct task_record *task)
{
    struct thread *thread = thread_table_get(&reader->threads, task->pid, task->tid);
    thread->comm = task->comm;
    thread->is_named = true;
    /* perf goes on naming addresses after the program that was replaced. */
    if (task->kind == TASK_EXEC && !reader->reading->options->policies.unchecked_mappings)
        process_table_exec(&reader->processes, task->pid);
}

static void apply_fork(struct perf_reader *reader, const struct task_record *task, uint16_t misc)
{
    thread_table_fork(&reader->threads, task->parent_pid, task->parent_tid, task->pid, task->tid);
    if (task->pid != task->tid || task->pid == task->parent_pid)
        return;
    /* The recorder made this one up for a running process, and lists its mappings next. */
    if (misc & PERF_RECORD_MISC_FORK_EXEC)
        process_table_exec(&reader->processes, task->pid);
    else
        process_table_fork(&reader->processes, task->parent_pid, task->pid);
}

static struct error *take_task(struct perf_reader *reader, const struct perfdata_record *record)
{
    struct perfdata_task decoded;
    TRY(record_decode_task(record, &decoded));
    struct task_record task = {.pid = decoded.pid,
                               .tid = decoded.tid,
                               .parent_pid = decoded.parent_pid,
                               .parent_tid = decoded.parent_tid};
    if (record->type == PERF_RECORD_COMM) {
        task.kind = record->misc & PERF_RECORD_MISC_COMM_EXEC ? TASK_EXEC : TASK_RENAME;
        task.comm = string_intern(&reader->catalog->strings, decoded.comm);
    } else {
        task.kind = record->type == PERF_RECORD_FORK ? TASK_FORK : TASK_EXIT;
    }
    if (task.kind != TASK_RENAME)
        TRY(reader_release_samples(reader, &task.tid));
    if (task.kind == TASK_FORK)
        apply_fork(reader, &task, record->misc);
    else if (task.kind != TASK_EXIT)
        apply_comm(reader, &task);
    if (!reader->sink->task)
        return NULL;
    struct occasion occasion = occasion_of(reader, record, task.pid, task.tid);
    if (!reader->file.events.items[occasion.event].attr.sample_id_all)
        occasion.time = decoded.time;
    task.time = occasion.time;
    task.comm = occasion.comm;
    task.occasion = &occasion;
    return reader->sink->task(reader->sink->context, &task);
}

static struct error *announce(struct perf_reader *reader, const struct perfdata_record *record,
                              struct notice notice)
{
    if (!reader->sink->notice)
        return NULL;
    struct perfdata_origin origin = perfdata_origin_of(&reader->file, record);
    notice.occasion = occasion_of(reader, record, origin.pid, origin.tid);
    return reader->sink->notice(reader->sink->context, &notice);
}

static struct error *take_loss(struct perf_reader *reader, const struct perfdata_record *record)
{
    struct perfdata_origin origin = perfdata_origin_of(&reader->file, record);
    struct losses *losses = &reader->losses.items[origin.event];
    uint64_t count = record_lost_count(record);
    if (record->type == PERF_RECORD_LOST_SAMPLES) {
        *(origin.time ? &losses->in_hardware : &losses->in_summary) += count;
        return NULL;
    }
    losses->in_buffer += count;
    return announce(reader, record, (struct notice){.kind = NOTICE_LOST, .count = count});
}

static struct error *take_switch(struct perf_reader *reader, const struct perfdata_record *record)
{
    struct notice notice = {.kind = record->misc & PERF_RECORD_MISC_SWITCH_OUT ? NOTICE_SWITCH_OUT
                                                                               : NOTICE_SWITCH_IN,
                            .was_preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT,
                            .names_other = record->type == PERF_RECORD_SWITCH_CPU_WIDE};
    struct cursor body = record->body;
    notice.other_pid = (int32_t)cursor_u32(&body);
    notice.other_tid = (int32_t)cursor_u32(&body);
    return announce(reader, record, notice);
}

static void take_embedded_binary(void *context, const struct embedded_binary *binary)
{
    struct perf_reader *reader = context;
    reader_describe(reader);
    struct mapping_description description = {
        .pid = binary->pid,
        .path = binary->path,
        .build_id = build_id_of(binary->build_id, binary->build_id_size),
        .device = makedev(binary->major, binary->minor),
        .inode = binary->inode,
        .executable = true,
        .in_kernel = binary->in_kernel,
    };
    struct binary *found = binary_store_get(reader->store, &description);
    SCOPED(user_deinit) struct user user = {.uid = binary->uid, .gid = binary->gid};
    vec_append(&user.groups, binary->groups, binary->group_count);
    binary_set_recorded_user(found, &user);
    vec_push(&reader->embedded_binaries, found);
    if (found->kind == BINARY_JIT)
        reader_take_jit_binary(reader, binary->number);
}

static void take_embedded_function(void *context, const struct embedded_function *function)
{
    struct perf_reader *reader = context;
    binary_add_embedded(reader->embedded_binaries.items[function->binary],
                        &(struct binary_function){.offset = function->offset,
                                                  .size = function->size,
                                                  .address = function->address,
                                                  .name = function->name,
                                                  .unit = function->unit,
                                                  .size_is_assumed = function->size_is_assumed});
}

static void take_python_function(void *context, const struct embedded_python_function *function)
{
    struct perf_reader *reader = context;
    vec_push(&reader->resolver.python_functions,
             catalog_add_python_function(reader->catalog, function->name, function->file,
                                         function->import_name, function->first_line));
}

static void take_run(void *context, const struct embedded_run *run)
{
    vec_push(&((struct perf_reader *)context)->resolver.runs, *run);
}

/* A stand-in for a section that the recorder may not have lived to write. */
static void take_early_feature(void *context, unsigned feature, const void *data, size_t size)
{
    struct perfdata_file *file = &((struct perf_reader *)context)->file;
    error_destroy(perfdata_copy_feature(file, feature, cursor_over(data, size, file->swap), 0));
}

static void take_cpu_time(void *context, uint64_t event, const struct cpu_time *time)
{
    struct perf_reader *reader = context;
    reader_describe(reader);
    if (event < reader->catalog->events.count)
        reader->catalog->events.items[event].cpu_time = *time;
}

static void take_thread_name(void *context, int32_t tid, const char *name)
{
    struct perf_reader *reader = context;
    if (!reader->reading->options->policies.raw_names)
        map_insert(&reader->catalog->thread_names, (uint32_t)tid)->value =
            string_intern(&reader->catalog->strings, name);
}

static void take_stall(void *context, const struct embedded_stall *stall)
{
    struct perf_reader *reader = context;
    struct resolver *resolver = &reader->resolver;
    if (!(reader->sink->wants & WANT_STACKS) || resolver->symbolizer.raw_names)
        return;
    SCOPED(vec_deinit) u32_vec frames = {0};
    struct stall taken = {.pid = stall->pid, .tid = stall->tid, .times = stall->times};
    for (const struct embedded_place *at = stall->frames; at < stall->frames + stall->depth; at++) {
        if (at->binary_plus_one) {
            struct mapping whole = {.end = UINT64_MAX,
                                    .binary =
                                        reader->embedded_binaries.items[at->binary_plus_one - 1],
                                    .executable = true};
            const struct location *location =
                symbolize(&resolver->symbolizer, &whole, at->offset, false);
            vec_append(&frames, location->frames, location->count);
        } else {
            struct address_scope scope = resolver_scope(resolver, NULL, PERF_RECORD_MISC_USER);
            vec_push(&frames, resolve(resolver, &scope, at->offset, ADDRESS_IN_CHAIN)->frame);
        }
        if (at == stall->frames)
            taken.leaf = *vec_last(&frames);
    }
    taken.stack = stack_intern(&reader->catalog->stacks, frames.items, frames.count);
    vec_push(&reader->catalog->stalls, taken);
}

static void take_names(struct perf_reader *reader, const struct perfdata_record *record)
{
    size_t size = cursor_left(&record->body);
    if (reader->names_are_damaged || !names_record_is_ours(record->body.next, size))
        return;
    reader->resolver.knows_synthetic = true;
    reader->names.visitor = (struct names_visitor){.binary = take_embedded_binary,
                                                   .function = take_embedded_function,
                                                   .python_function = take_python_function,
                                                   .run = take_run,
                                                   .feature = take_early_feature,
                                                   .cpu_time = take_cpu_time,
                                                   .thread = take_thread_name,
                                                   .memory = reader_take_memory_entry,
                                                   .stall = take_stall,
                                                   .jit_code = reader_take_jit_code,
                                                   .context = reader};
    struct error *error = names_decode(&reader->names, record->body.next, size);
    reader->names_are_damaged = error;
    if (error)
        observer_note(reader->reading->options->observer,
                      "%s: at offset %ju, %s; later frames may lack their names",
                      reader->reading->source->name, (uintmax_t)record->offset, error->message);
    error_destroy(error);
}

struct error *reader_take_side_band(struct perf_reader *reader,
                                    const struct perfdata_record *record)
{
    struct cursor body = record->body;
    struct perfdata_build_id_entry entry;
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return take_mapping(reader, record);
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return take_task(reader, record);
    case PERF_RECORD_KSYMBOL:
        return take_kernel_symbol(reader, record);
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        return take_loss(reader, record);
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        return take_switch(reader, record);
    case RECORD_CALLCHAIN_DEFERRED:
        return reader_take_deferred_chain(reader, record);
    case RECORD_HEADER_BUILD_ID:
        entry = record_build_id(record);
        reader_expect_build_id(reader, &entry);
        return NULL;
    case RECORD_AUXTRACE:
        reader->hardware_trace_bytes += cursor_u64(&body);
        return NULL;
    case NAMES_RECORD_TYPE:
        take_names(reader, record);
        return NULL;
    default:
        return NULL;
    }
}
