#include "record/memory/ledger.h"

#include <math.h>

#include "base/alloc.h"
#include "base/text.h"
#include "record/pipeline.h"

#define WRITE(ledger, entry_kind, ...)                                                             \
    write_entry(ledger, entry_kind, (const uint64_t[]){__VA_ARGS__},                               \
                COUNT_OF(((const uint64_t[]){__VA_ARGS__})))

/* So that a site's entry fits into a record. */
enum { DEEPEST_STACK = 4096 };
enum { SMALLEST_PART = 256 << 10 }; /* of an arena */

struct ledger_site {
    uint64_t number; /* in the segment */
    uint64_t held;   /* blocks */
    int32_t tid;
    char comm[PERFDATA_COMM_SIZE];
    mixed_frame_vec frames;
};

static void write_entry(struct ledger *ledger, enum memory_entry_kind kind, const uint64_t *numbers,
                        size_t count)
{
    names_add_memory(&ledger->pipeline->writer.file.names,
                     &(struct memory_entry){.kind = kind, .numbers = numbers, .count = count});
}

static void site_destroy(struct ledger_site *site)
{
    vec_deinit(&site->frames);
    free(site);
}

static void process_destroy(struct ledger_process *process)
{
    map_for_each (entry, &process->sites)
        site_destroy(entry->pointer);
    map_deinit(&process->sites);
    free(process);
}

void ledger_forget_block(struct ledger_block *block)
{
    vec_deinit(&block->parts);
    *block = (struct ledger_block){0};
}

void ledger_deinit(struct ledger *ledger)
{
    map_for_each (entry, &ledger->processes)
        process_destroy(entry->pointer);
    vec_for_each (gap, &ledger->gaps)
        free(*gap);
    vec_for_each (block, &ledger->blocks)
        ledger_forget_block(block);
    map_deinit(&ledger->processes);
    map_deinit(&ledger->roots);
    vec_deinit(&ledger->blocks);
    vec_deinit(&ledger->gaps);
    vec_deinit(&ledger->frames);
    vec_deinit(&ledger->numbers);
}

static void write_process(struct ledger *ledger, struct ledger_process *process)
{
    process->number = ledger->process_count++;
    WRITE(ledger, MEMORY_PROCESS, process->pid);
}

struct ledger_process *ledger_process(struct ledger *ledger, int32_t pid)
{
    struct map_entry *entry = map_insert(&ledger->processes, pid);
    if (!entry->pointer) {
        struct ledger_process *process = entry->pointer = xcalloc(1, sizeof *process);
        process->pid = pid;
        write_process(ledger, process);
    }
    return entry->pointer;
}

void ledger_end_process(struct ledger *ledger, struct ledger_process *process, uint64_t time)
{
    WRITE(ledger, MEMORY_END, process->number, time, process->last_seen);
    map_remove(&ledger->processes, process->pid);
    process_destroy(process);
}

void ledger_note_resident(struct ledger *ledger, struct ledger_process *process, uint64_t time)
{
    WRITE(ledger, MEMORY_RESIDENT, process->number, time, process->resident, process->anonymous);
}

void ledger_write_gap(struct ledger *ledger, const char *text)
{
    names_add_memory(&ledger->pipeline->writer.file.names,
                     &(struct memory_entry){.kind = MEMORY_GAP, .text = text});
}

void ledger_note_gap(struct ledger *ledger, const char *text)
{
    vec_for_each (gap, &ledger->gaps)
        if (text_equals(*gap, text))
            return;
    vec_push(&ledger->gaps, xstrdup(text));
    if (ledger->pipeline->writer.number)
        ledger_write_gap(ledger, text);
    observer_note(ledger->pipeline->options->observer, "%s", text);
}

/* Writes only the leafward addresses that no earlier site of the segment shares. */
static void write_chain(struct ledger *ledger, uint32_t process, const uint64_t *chain,
                        size_t depth)
{
    uint64_t hash = 0;
    uint64_t earlier = 0;
    size_t shared = 0;
    for (size_t length = 1; length <= depth; length++) {
        hash = hash_pair(hash, chain[depth - length]);
        struct map_entry *root = map_insert(&ledger->roots, hash);
        if (root->value) {
            earlier = root->value - 1;
            shared = length;
        } else {
            root->value = ledger->site_count + 1;
        }
    }
    ledger->numbers.count = 0;
    const uint64_t head[] = {process, earlier, shared};
    vec_append(&ledger->numbers, head, COUNT_OF(head));
    vec_append(&ledger->numbers, chain, depth - shared);
    write_entry(ledger, MEMORY_SITE, ledger->numbers.items, ledger->numbers.count);
}

static uint64_t first_native_address(const mixed_frame_vec *frames)
{
    vec_for_each (frame, frames)
        if (frame->kind == MIXED_NATIVE)
            return frame->pc - frame->is_return_address;
    return 0;
}

static void write_site(struct ledger *ledger, const struct ledger_process *process,
                       struct ledger_site *site, uint64_t time)
{
    struct pipeline *pipeline = ledger->pipeline;
    struct segment_writer *writer = &pipeline->writer;
    /* The thread may have ended long before this segment. */
    struct traced_thread *thread = map_find_pointer(&pipeline->tasks.threads, (uint32_t)site->tid);
    struct traced_thread gone = {.tid = site->tid};
    if (thread && thread->process->pid == process->pid) {
        thread_name_update(&pipeline->tasks, thread, time);
    } else {
        gone.process = tasks_thread(&pipeline->tasks, process->pid, process->pid)->process;
        thread_set_comm(&gone, site->comm);
        thread = &gone;
    }
    if (pipeline->output->process_sampled && thread->process->written.segment != writer->number)
        pipeline->output->process_sampled(pipeline->output->context, process->pid);
    struct raw_sample sample = {
        .origin = {.event = ledger->event, .pid = process->pid, .tid = site->tid, .time = time},
        .details = {.period = 1, .data_address = ledger->site_count},
        .misc = PERF_RECORD_MISC_USER,
        .ip = first_native_address(&site->frames)};
    struct written_sample written = segment_prepare_sample(writer, thread, &sample, &site->frames);
    /* The chain starts with its context. */
    write_chain(ledger, process->number, written.chain + 1, written.chain_length - 1);
    written.chain_length = 0;
    perfdata_write_sample(&writer->file, &written);
    site->number = ledger->site_count++;
}

/* These would take all Self: the interpreter's own code, C++'s new, and Rust's alloc. */
static bool only_passes_request_on(const struct traced_process *process, bool runs_python,
                                   uint64_t address)
{
    static const char *const parts[] = {"__rust_alloc", "__rust_realloc", "__rdl_"};
    const struct mapping *mapping = address_space_find(process->space, address);
    if (mapping && runs_python && process->python &&
        process->python->interpreter.evaluator_start - mapping->start <
            mapping->end - mapping->start)
        return true;
    struct binary_function function;
    if (!mapping ||
        !binary_function_at(mapping->binary, mapping_offset(mapping, address), &function) ||
        !function.name)
        return false;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strstr(function.name, parts[i]))
            return true;
    return text_starts_with(function.name, "_Znwm") || text_starts_with(function.name, "_Znam");
}

/* Fills ledger->frames. Returns a hash that tells the site from the process's others. */
static uint64_t build_stack(struct ledger *ledger, const struct ledger_allocation *allocation)
{
    struct task_table *tasks = &ledger->pipeline->tasks;
    struct traced_process *process =
        tasks_thread(tasks, allocation->origin.pid, allocation->origin.tid)->process;
    mixed_frame_vec *frames = &ledger->frames;
    frames->count = 0;
    stack_mixer_build(&tasks->mixer, process->pid, process->space, process->python,
                      allocation->user, frames);
    uint64_t hash = hash_pair(hash_pair(process->space->version, allocation->origin.tid),
                              ledger->pipeline->writer.number);
    bool runs_python = false;
    vec_for_each (frame, frames)
        runs_python |= frame->kind == MIXED_PYTHON;
    size_t kept = 0;
    vec_for_each (frame, frames) {
        if (frame->kind == MIXED_NATIVE &&
            ((frame->pc > allocation->agent_start && frame->pc <= allocation->agent_end) ||
             (!kept && only_passes_request_on(process, runs_python, frame->pc - 1))))
            continue;
        hash = hash_pair(hash_pair(hash, frame->kind), frame->pc);
        frames->items[kept++] = *frame;
    }
    frames->count = MIN(kept, DEEPEST_STACK);
    if (!kept || kept > DEEPEST_STACK)
        vec_push(frames, (struct mixed_frame){.kind = MIXED_TRUNCATED});
    return hash;
}

static struct ledger_site *site_of(struct ledger *ledger, struct ledger_process *process,
                                   const struct ledger_allocation *allocation)
{
    struct map_entry *entry = map_insert(&process->sites, build_stack(ledger, allocation));
    if (entry->pointer)
        return entry->pointer;
    struct ledger_site *site = entry->pointer = xcalloc(1, sizeof *site);
    site->tid = allocation->origin.tid;
    memcpy(site->comm, allocation->comm, strnlen(allocation->comm, sizeof site->comm - 1));
    vec_append(&site->frames, ledger->frames.items, ledger->frames.count);
    write_site(ledger, process, site, allocation->origin.time);
    return site;
}

static void write_block(struct ledger *ledger, struct ledger_block *block, uint64_t flags)
{
    block->number = ledger->block_count++;
    WRITE(ledger, MEMORY_BLOCK, block->site->number, block->time, block->size,
          block->bytes - block->size, flags);
}

/* A block's size over its chance of being sampled. */
static uint64_t weight_of(uint64_t size, uint64_t rate)
{
    if (!size || size >= rate)
        return size;
    return llround((double)size / -expm1(-(double)size / (double)rate));
}

void ledger_allocate(struct ledger *ledger, struct ledger_process *process,
                     const struct ledger_allocation *allocation)
{
    vec_extend_to(&ledger->blocks, (size_t)allocation->cell + 1);
    struct ledger_block *block = &ledger->blocks.items[allocation->cell];
    if (block->process)
        return;
    *block = (struct ledger_block){.process = process,
                                   .time = allocation->time,
                                   .size = allocation->size,
                                   .bytes = weight_of(allocation->size, ledger->rate),
                                   .is_from_shutdown = allocation->is_in_shutdown,
                                   .is_arena = allocation->is_arena};
    if (!pipeline_covers(ledger->pipeline, allocation->time))
        return;
    block->site = site_of(ledger, process, allocation);
    block->site->held++;
    if (!block->is_arena)
        write_block(ledger, block, 0);
    ledger->pipeline->summary->allocations++;
}

static void write_release(struct ledger *ledger, const struct ledger_block *block, uint64_t time,
                          uint64_t size_left, bool is_by_shutdown)
{
    WRITE(ledger, MEMORY_RELEASE, block->number, time - MIN(time, block->time), size_left,
          is_by_shutdown && !block->is_from_shutdown ? RELEASE_IS_BY_SHUTDOWN : 0);
}

void ledger_release(struct ledger *ledger, struct ledger_block *block, uint64_t time,
                    uint64_t size_left, bool is_by_shutdown)
{
    if (block->site && !block->is_arena)
        write_release(ledger, block, time, size_left, is_by_shutdown);
    if (size_left) {
        block->bytes = (unsigned __int128)block->bytes * size_left / block->size;
        block->size = size_left;
        return;
    }
    vec_for_each (part, &block->parts)
        write_release(ledger, part, time, 0, is_by_shutdown);
    if (block->site)
        block->site->held--;
    ledger_forget_block(block);
}

static uint64_t counted_in(const struct ledger_block *arena)
{
    uint64_t counted = 0;
    vec_for_each (part, &arena->parts)
        counted += part->size;
    return counted;
}

void ledger_note_touched(struct ledger *ledger, struct ledger_block *arena, uint64_t time,
                         uint64_t bytes)
{
    uint64_t counted = counted_in(arena);
    arena->time = time = MAX(time, arena->time);
    if (bytes >= counted + SMALLEST_PART) {
        vec_push(&arena->parts, (struct ledger_block){.site = arena->site,
                                                      .time = time,
                                                      .size = bytes - counted,
                                                      .bytes = bytes - counted});
        write_block(ledger, vec_last(&arena->parts), 0);
    }
    while (counted > bytes) {
        struct ledger_block *part = vec_last(&arena->parts);
        uint64_t freed = MIN(part->size, counted - bytes);
        counted -= freed;
        part->bytes = part->size -= freed;
        write_release(ledger, part, time, part->size, false);
        arena->parts.count -= !part->size;
    }
}

void ledger_note_last_touched(struct ledger *ledger, struct ledger_block *arena, uint64_t bytes)
{
    if (bytes != arena->last_touched && bytes > counted_in(arena))
        ledger_note_touched(ledger, arena, arena->time, MIN(bytes, arena->size));
    arena->last_touched = bytes;
}

static void compact_sites(struct ledger_process *process, python_function_references *held)
{
    SCOPED(map_deinit) struct map all = process->sites;
    process->sites = (struct map){0};
    map_for_each (entry, &all) {
        struct ledger_site *site = entry->pointer;
        if (!site->held) {
            site_destroy(site);
            continue;
        }
        map_insert(&process->sites, entry->key)->pointer = site;
        vec_for_each (frame, &site->frames)
            if (frame->kind == MIXED_PYTHON)
                vec_push(held, &frame->place.function);
    }
}

void ledger_compact(struct ledger *ledger, python_function_references *held)
{
    map_for_each (entry, &ledger->processes)
        compact_sites(entry->pointer, held);
}

void ledger_begin_segment(struct ledger *ledger, uint64_t time)
{
    ledger->process_count = ledger->site_count = ledger->block_count = 0;
    map_deinit(&ledger->roots);
    WRITE(ledger, MEMORY_RATE, ledger->rate);
    vec_for_each (gap, &ledger->gaps)
        ledger_write_gap(ledger, *gap);
    map_for_each (entry, &ledger->processes) {
        struct ledger_process *process = entry->pointer;
        write_process(ledger, process);
        if (process->resident)
            ledger_note_resident(ledger, process, time);
        map_for_each (site, &process->sites)
            write_site(ledger, process, site->pointer, time);
    }
    vec_for_each (block, &ledger->blocks) {
        if (block->site && !block->is_arena)
            write_block(ledger, block, BLOCK_IS_CARRIED);
        vec_for_each (part, &block->parts)
            write_block(ledger, part, BLOCK_IS_CARRIED);
    }
}
