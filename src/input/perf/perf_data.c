#include "input/perf/perf_data.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "input/page_window.h"
#include "input/perf/reader.h"
#include "object/dwarf/dwarf_ahead.h"
#include "perfdata/stream.h"
#include "perfdata/text/header_text.h"
#include "perfdata/text/stats.h"

enum { WORTH_A_LOOKAHEAD = 4 << 20 };

struct pass {
    struct perf_reader reader;
    struct perfdata_stats *stats; /* counts the records, if it is set */
    struct lookahead *works_for;  /* in the lookahead's pass */
    struct dwarf_ahead *dwarf;    /* in the first pass, if it has a lookahead and reads DWARF */
    char *task;
    struct page_window pages;
    time_t modified;
    bool header_only, has_header_text;
};

bool perf_data_matches(const struct source *source)
{
    return perfdata_has_magic(source->data, source->size);
}

static void pass_deinit(struct pass *pass)
{
    struct perf_reader *reader = &pass->reader;
    lookahead_destroy(reader->stacks.lookahead);
    deferred_deinit(&reader->deferred);
    jit_timeline_deinit(&reader->jit);
    heap_reader_deinit(&reader->heap);
    names_decoder_deinit(&reader->names);
    tracepoints_destroy(reader->tracepoints);
    stack_builder_deinit(&reader->stacks);
    resolver_deinit(&reader->resolver);
    thread_table_deinit(&reader->threads);
    process_table_deinit(&reader->processes);
    binary_store_destroy(reader->store);
    dwarf_ahead_destroy(pass->dwarf);
    perfdata_file_deinit(&reader->file);
    map_deinit(&reader->counter_values);
    vec_deinit(&reader->embedded_binaries);
    vec_deinit(&reader->losses);
    vec_deinit(&reader->branches);
    repeats_deinit(&reader->repeats);
    buffer_deinit(&reader->text);
    free(pass->task);
}

static void pass_init(struct pass *pass, const struct reading *reading)
{
    const struct input_options *options = reading->options;
    struct binary_store_options search = {.symfs = options->symfs,
                                          .kallsyms = options->kallsyms,
                                          .vmlinux = options->vmlinux,
                                          .opens_no_user_code = options->only_embedded_names,
                                          .asks_no_servers = options->asks_no_servers,
                                          .uses_recorded_rights = options->uses_recorded_rights,
                                          .observer = options->observer};
    struct stat status;
    pass->modified = time(NULL); /* of a live recording, which is in memory */
    if (reading->source->fd >= 0 && fstat(reading->source->fd, &status) == 0)
        pass->modified = status.st_mtime;
    search.recorded_before = input_recording_date(reading->source, options);
    pass->task = xasprintf("Reading %s", reading->source->name);
    struct perf_reader *reader = &pass->reader;
    reader->reading = reading;
    reader->catalog = reading->catalog;
    reader->sink = reading->sink;
    reader->sites_event = NO_EVENT;
    reader->store = reader->processes.store = binary_store_create(&search);
    reader->threads = (struct thread_table){.strings = &reading->catalog->strings,
                                            .processes = &reader->processes};
    reader->resolver.processes = &reader->processes;
    reader->resolver.symbolizer =
        (struct symbolizer){.catalog = reading->catalog,
                            .raw_names = options->policies.raw_names,
                            .keeps_mangling = options->keeps_mangling,
                            .source_lines = reading->sink->wants & WANT_SOURCE_LINES,
                            .own_source_lines = reading->sink->wants & WANT_OWN_SOURCES,
                            .only_own_inlines = reading->sink->wants & WANT_ONLY_OWN_INLINES};
    resolver_init(&reader->resolver);
    reader->stacks.resolver = &reader->resolver;
    reader->resolver.raw_stacks = options->policies.raw_stacks;
    reader->stacks.keeps_roots = options->policies.raw_stacks && options->keeps_roots;
    reader->stacks.raw_depth = MIN(options->max_stack, UINT32_MAX) ?: PERF_MAX_STACK_DEPTH;
    reader->repeats.sink = reading->sink;
    repeats_init(&reader->repeats);
    reader->resolver.keeps_positions = reading->sink->wants & WANT_DETAIL;
    reading->catalog->format = "perf.data";
    reading->catalog->content |= HAS_ADDRESSES | HAS_SAMPLE_COUNTS | HAS_MODULES;
}

/* In pipe mode the description comes in records of its own, before the kernel's. */
static void catch_up(struct pass *pass)
{
    struct perf_reader *reader = &pass->reader;
    reader_describe(reader);
    if (pass->has_header_text)
        return;
    pass->has_header_text = true;
    perfdata_write_header_text(&reader->catalog->header, &reader->file, pass->modified);
}

static struct error *take_records(void *context, const struct perfdata_record *records,
                                  size_t count)
{
    struct pass *pass = context;
    struct perf_reader *reader = &pass->reader;
    for (size_t i = 0; pass->stats && i < count; i++)
        perfdata_stats_add(pass->stats, records[i].type);
    if (records->type < RECORD_HEADER_ATTR)
        catch_up(pass);
    for (const struct perfdata_record *end = records + count; records < end;) {
        const struct perfdata_record *first = records;
        while (records < end && records->type == PERF_RECORD_SAMPLE)
            records++;
        if (records > first)
            records = first + reader_advance_jit(reader, first, records - first);
        if (records == first)
            TRY(reader_take_side_band(reader, records++));
        else if (pass->works_for)
            TRY(reader_lookahead_samples(reader, pass->works_for, first, records - first));
        else
            TRY(reader_take_samples(reader, first, records - first));
    }
    return NULL;
}

static struct error *count_sample(void *context, const struct sample *sample)
{
    u64_vec *by_event = context;
    vec_extend_to(by_event, (size_t)sample->event + 1);
    by_event->items[sample->event]++;
    return NULL;
}

static struct error *read_stream(void *context, void *room, size_t size, size_t *got)
{
    const struct source *source = ((struct pass *)context)->reader.reading->source;
    ssize_t result = TEMP_FAILURE_RETRY(read(source->fd, room, size));
    if (result < 0)
        return error_system(errno, "cannot read on");
    *got = result;
    return NULL;
}

static void advance(void *context, uint64_t offset, uint64_t needed_from)
{
    struct pass *pass = context;
    const struct reading *reading = pass->reader.reading;
    const struct source *source = reading->source;
    observer_progress(reading->options->observer, pass->task, offset,
                      source->complete ? source->size + 1 : 0);
    page_window_move(&pass->pages, offset, needed_from);
}

static void tell_of_the_end(const struct perf_reader *reader, const struct perfdata_stream *stream)
{
    const struct perfdata_file *file = &reader->file;
    const struct observer *observer = reader->reading->options->observer;
    const char *name = reader->reading->source->name;
    if (file->is_unfinished)
        observer_note(observer,
                      "%s was not finished by its recorder; read every whole record, up to offset "
                      "%" PRIu64,
                      name, stream->whole_until);
    else if (file->is_cut || stream->ends_early)
        observer_note(observer, "%s is cut short; read every whole record, up to offset %" PRIu64,
                      name, stream->whole_until);
}

static struct error *walk(struct pass *pass);

/* The first pass meets the same damage, and tells of it. */
static void run_lookahead_pass(const void *context, struct lookahead *lookahead)
{
    const struct pass *first_pass = context;
    const struct reading *first = first_pass->reader.reading;
    struct input_options options = *first->options;
    options.observer = NULL;
    SCOPED(catalog_deinit) struct catalog catalog = {0};
    struct reading reading = {.source = first->source,
                              .options = &options,
                              .catalog = &catalog,
                              .sink = &(struct sample_sink){0}};
    SCOPED(pass_deinit) struct pass pass = {.works_for = lookahead, .has_header_text = true};
    pass_init(&pass, &reading);
    binary_store_share_dwarf(pass.reader.store, first_pass->dwarf, true);
    error_destroy(walk(&pass));
}

/* Compressed records would be unpacked twice, which takes longer than unwinding them. */
static bool is_worth_a_lookahead(const struct perf_reader *reader)
{
    const struct source *source = reader->reading->source;
    if (!source->complete || source->size < WORTH_A_LOOKAHEAD || !reader->stacks.dumps.arch ||
        !(reader->sink->wants & WANT_STACKS) ||
        reader->file.features[FEATURE_COMPRESSED].is_present)
        return false;
    vec_for_each (event, &reader->file.events)
        if (attr_needs_unwinding(&event->attr))
            return true;
    return false;
}

static void start_lookahead(struct pass *pass)
{
    struct perf_reader *reader = &pass->reader;
    const struct symbolizer *symbolizer = &reader->resolver.symbolizer;
    if ((symbolizer->inlines && !symbolizer->only_own_inlines) || symbolizer->source_lines)
        pass->dwarf = dwarf_ahead_create(symbolizer->source_lines);
    binary_store_share_dwarf(reader->store, pass->dwarf, false);
    reader->stacks.lookahead =
        lookahead_create(run_lookahead_pass, pass, reader->stacks.dumps.arch);
}

static struct error *walk(struct pass *pass)
{
    struct perf_reader *reader = &pass->reader;
    struct source *source = reader->reading->source;
    if (!perfdata_is_pipe(source->data, source->size))
        TRY(source_read_all(source));
    struct perfdata_stream stream = {.data = source->data,
                                     .size = source->size,
                                     .read = source->complete ? NULL : read_stream,
                                     .advance = advance,
                                     .deliver = take_records,
                                     .context = pass,
                                     .header_only = pass->header_only};
    struct error *error = perfdata_file_init(&reader->file, source->data, source->size);
    if (!error) {
        reader->stacks.swap = reader->file.swap;
        reader->stacks.dumps.arch = reader->file.swap ? NULL : arch_named("");
        reader_describe(reader);
        if (is_worth_a_lookahead(reader))
            start_lookahead(pass);
        if (!pass->works_for)
            page_window_init(&pass->pages, source);
        error = perfdata_stream_run(&stream, &reader->file);
        page_window_deinit(&pass->pages);
    }
    observer_progress(reader->reading->options->observer, pass->task, 1, 1);
    TRY(error_context(error, "%s", source->name));
    catch_up(pass);
    tell_of_the_end(reader, &stream);
    return NULL;
}

static void sum_losses(const struct perf_reader *reader)
{
    /* A buffer may serve several events, and its losses are all charged to one of them. */
    struct losses all = {0};
    for (size_t i = 0; i < reader->losses.count; i++) {
        const struct losses *own = &reader->losses.items[i];
        uint64_t in_buffer = reader->reading->options->policies.stated_losses ? 0 : own->in_buffer;
        reader->catalog->events.items[i].lost_samples =
            own->in_hardware + MAX(in_buffer, own->in_summary);
        all.in_buffer += in_buffer;
        all.in_hardware += own->in_hardware;
        all.in_summary += own->in_summary;
    }
    reader->catalog->lost_samples = all.in_hardware + MAX(all.in_buffer, all.in_summary);
}

static void tell_what_was_passed_over(const struct perf_reader *reader)
{
    const struct observer *observer = reader->reading->options->observer;
    const char *name = reader->reading->source->name;
    if (reader->hardware_trace_bytes)
        observer_note(observer,
                      "%s: skipped %" PRIu64
                      " bytes of hardware trace; perf inject --itrace turns it into samples",
                      name, reader->hardware_trace_bytes);
    if (reader->samples_without_event)
        observer_note(observer, "%s: skipped %" PRIu64 " samples of events that it does not list",
                      name, reader->samples_without_event);
    if (reader->unprinted_traces)
        observer_note(
            observer,
            "%s: the fields of %" PRIu64
            " samples are left out, as the format of their tracepoint is damaged or missing",
            name, reader->unprinted_traces);
    if (reader->stacks.dumps_passed_over)
        observer_note(observer,
                      "%s: %" PRIu64 " stack dumps were not unwound, as only those of %s can "
                      "be; record with frame pointers",
                      name, reader->stacks.dumps_passed_over,
                      reader->reading->options->policies.raw_stacks ? "this processor"
                                                                    : "x86-64 and AArch64");
}

struct error *perf_data_read(const struct reading *reading)
{
    SCOPED(pass_deinit) struct pass pass = {0};
    pass_init(&pass, reading);
    TRY(walk(&pass));
    TRY(reader_release_samples(&pass.reader, NULL));
    TRY(repeats_flush(&pass.reader.repeats));
    TRY(reader_emit_memory(&pass.reader));
    sum_losses(&pass.reader);
    tell_what_was_passed_over(&pass.reader);
    return NULL;
}

static struct error *need_perf_data(const struct source *source, const char *what)
{
    if (perf_data_matches(source))
        return NULL;
    return error_new("%s is no perf.data, so it has no %s; use the recording itself", source->name,
                     what);
}

/* A pass that reads no records but those that describe the recording. Must not move. */
struct header_pass {
    struct catalog catalog;
    struct sample_sink sink;
    struct reading reading;
    struct pass pass;
};

static void header_pass_deinit(struct header_pass *header)
{
    if (header->reading.source)
        pass_deinit(&header->pass);
    catalog_deinit(&header->catalog);
}

static struct error *read_header(struct header_pass *header, struct source *source,
                                 const struct input_options *options)
{
    TRY(need_perf_data(source, "header"));
    header->reading = (struct reading){
        .source = source, .options = options, .catalog = &header->catalog, .sink = &header->sink};
    header->pass.header_only = true;
    pass_init(&header->pass, &header->reading);
    return walk(&header->pass);
}

struct error *perf_data_write_header(struct source *source, const struct input_options *options,
                                     struct buffer *out)
{
    SCOPED(header_pass_deinit) struct header_pass header = {0};
    TRY(read_header(&header, source, options));
    buffer_add(out, header.catalog.header.data, header.catalog.header.size);
    return NULL;
}

struct error *perf_data_write_events(struct source *source, const struct input_options *options,
                                     struct evlist_style listing, struct buffer *out)
{
    SCOPED(header_pass_deinit) struct header_pass header = {0};
    TRY(read_header(&header, source, options));
    write_event_list(out, &header.pass.reader.file, &header.catalog, listing);
    return NULL;
}

static struct error *ignore_sample(void *context UNUSED, const struct sample *sample UNUSED)
{
    return NULL;
}

struct error *perf_data_write_build_ids(struct source *source, const struct input_options *options,
                                        bool only_sampled, struct buffer *out)
{
    TRY(need_perf_data(source, "build ids"));
    if (!only_sampled && !perfdata_is_pipe(source->data, source->size)) {
        SCOPED(header_pass_deinit) struct header_pass header = {0};
        TRY(read_header(&header, source, options));
        if (write_listed_build_ids(out, &header.pass.reader.file))
            return NULL;
    }
    SCOPED(catalog_deinit) struct catalog catalog = {0};
    struct sample_sink sink = {.wants = WANT_STACKS | WANT_SUMS, .sample = ignore_sample};
    TRY(perf_data_read(&(struct reading){
        .source = source, .options = options, .catalog = &catalog, .sink = &sink}));
    write_sampled_build_ids(out, &catalog);
    return NULL;
}

struct error *perf_data_write_stats(struct source *source, const struct input_options *options,
                                    bool with_header, struct buffer *out)
{
    TRY(need_perf_data(source, "records to count"));
    SCOPED(catalog_deinit) struct catalog catalog = {0};
    SCOPED(vec_deinit) u64_vec samples = {0};
    struct sample_sink sink = {.wants = WANT_NO_NAMES, .sample = count_sample, .context = &samples};
    struct reading reading = {
        .source = source, .options = options, .catalog = &catalog, .sink = &sink};
    struct perfdata_stats stats = {0};
    SCOPED(pass_deinit) struct pass pass = {.stats = &stats};
    pass_init(&pass, &reading);
    TRY(walk(&pass));
    TRY(reader_release_samples(&pass.reader, NULL));
    if (with_header)
        buffer_add(out, catalog.header.data, catalog.header.size);
    perfdata_write_stats(out, &stats);
    vec_extend_to(&samples, catalog.events.count);
    for (uint32_t event = 0; event < catalog.events.count; event++) {
        const struct losses *losses = &pass.reader.losses.items[event];
        perfdata_write_event_stats(out, catalog_event_name(&catalog, event), samples.items[event],
                                   losses->in_hardware + losses->in_summary);
    }
    return NULL;
}
