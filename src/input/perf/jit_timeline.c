#include "input/perf/jit_timeline.h"

#include <time.h>

#include "base/text.h"
#include "input/perf/reader.h"
#include "perfdata/stream.h"
#include "symbols/jit/jitdump.h"

struct jit_process {
    struct binary *binary;
    uint64_t next_change;
};

void jit_timeline_deinit(struct jit_timeline *timeline)
{
    vec_for_each (early, &timeline->early)
        jit_table_deinit(early);
    vec_deinit(&timeline->early);
    vec_deinit(&timeline->processes);
}

static bool wants_names(const struct perf_reader *reader)
{
    return reader->sink->sample && !(reader->sink->wants & WANT_NO_NAMES);
}

static void expect_changes(struct jit_timeline *timeline, struct binary *binary)
{
    timeline->next_change = 0;
    vec_for_each (process, &timeline->processes) {
        if (process->binary == binary) {
            process->next_change = 0;
            return;
        }
    }
    vec_push(&timeline->processes, (struct jit_process){.binary = binary});
}

static bool has_monotonic_samples(const struct perfdata_file *file)
{
    const struct perf_event_attr *attr = file->events.count ? &file->events.items->attr : NULL;
    return attr && attr->use_clockid && attr->clockid == CLOCK_MONOTONIC &&
           attr->sample_type & PERF_SAMPLE_TIME;
}

void reader_note_jit_mapping(struct perf_reader *reader, const struct mapping_description *mapping)
{
    enum jit_runtime runtime = jit_runtime_in(text_base_name(mapping->path));
    if (runtime)
        jit_set_runtime(jit_binary_of(reader->store, mapping->pid), runtime);
    /* perf reads a jitdump only to inject it. */
    if (!names_jitdump(mapping->path) || !wants_names(reader) ||
        reader->resolver.symbolizer.raw_names)
        return;
    struct binary *binary = jit_binary_of(reader->store, mapping->pid);
    jit_read_dump(binary, mapping, has_monotonic_samples(&reader->file));
    expect_changes(&reader->jit, binary);
}

static void take_early_code(void *context, uint32_t binary, const struct jit_code *code)
{
    struct jit_timeline *timeline = context;
    vec_extend_to(&timeline->early, (size_t)binary + 1);
    jit_table_queue(&timeline->early.items[binary], code);
}

static struct error *take_early_records(void *decoder, const struct perfdata_record *records,
                                        size_t count)
{
    for (const struct perfdata_record *record = records; record < records + count; record++) {
        size_t size = cursor_left(&record->body);
        if (record->type == NAMES_RECORD_TYPE && names_record_is_ours(record->body.next, size))
            TRY(names_decode(decoder, record->body.next, size));
    }
    return NULL;
}

/* A name may come long after its samples. The main pass meets any damage too, and tells of it. */
static void read_ahead(struct jit_timeline *timeline, const struct source *source)
{
    SCOPED(names_decoder_deinit)
    struct names_decoder decoder = {.visitor = {.jit_code = take_early_code, .context = timeline}};
    SCOPED(perfdata_file_deinit) struct perfdata_file file = {0};
    struct perfdata_stream stream = {.data = source->data,
                                     .size = source->size,
                                     .deliver = take_early_records,
                                     .context = &decoder};
    error_destroy(perfdata_file_init(&file, source->data, source->size)
                      ?: perfdata_stream_run(&stream, &file));
    timeline->has_read_ahead = true;
}

static void queue_code(struct perf_reader *reader, struct binary *binary,
                       const struct jit_code *code)
{
    if (binary->kind != BINARY_JIT || !wants_names(reader))
        return;
    /* A stall's stack is named as it comes, which is ahead of the samples. */
    (code->since ? jit_table_queue : jit_table_put)(jit_table_of(binary), code);
    expect_changes(&reader->jit, binary);
}

void reader_take_jit_binary(struct perf_reader *reader, uint32_t number)
{
    struct jit_timeline *timeline = &reader->jit;
    if (!timeline->has_read_ahead && reader->reading->source->complete && wants_names(reader))
        read_ahead(timeline, reader->reading->source);
    if (number >= timeline->early.count)
        return;
    struct jit_table *early = &timeline->early.items[number];
    vec_for_each (function, &early->queued)
        queue_code(reader, reader->embedded_binaries.items[number], &(*function)->code);
    jit_table_deinit(early);
    *early = (struct jit_table){0};
}

void reader_take_jit_code(void *context, uint32_t binary, const struct jit_code *code)
{
    struct perf_reader *reader = context;
    if (!reader->jit.has_read_ahead)
        queue_code(reader, reader->embedded_binaries.items[binary], code);
}

static void advance(struct perf_reader *reader, uint64_t time)
{
    struct jit_timeline *timeline = &reader->jit;
    size_t kept = 0;
    timeline->next_change = NEVER;
    vec_for_each (process, &timeline->processes) {
        if (process->next_change <= time) {
            process->next_change = jit_table_advance(jit_table_of(process->binary), time);
            process_table_touch(&reader->processes, jit_pid(process->binary));
        }
        timeline->next_change = MIN(timeline->next_change, process->next_change);
        if (process->next_change != NEVER)
            timeline->processes.items[kept++] = *process;
    }
    timeline->processes.count = kept;
}

size_t reader_advance_jit(struct perf_reader *reader, const struct perfdata_record *samples,
                          size_t count)
{
    if (LIKELY(!reader->jit.processes.count))
        return count;
    uint64_t time = record_time(&reader->file, samples);
    if (time >= reader->jit.next_change)
        advance(reader, time);
    size_t before = 1;
    while (before < count && record_time(&reader->file, samples + before) < reader->jit.next_change)
        before++;
    return before;
}
