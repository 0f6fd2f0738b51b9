/* From what a perf.data says about itself to the catalog. */
#include "base/text.h"
#include "input/perf/reader.h"
#include "perfdata/attr.h"
#include "perfdata/features.h"

static const char *name_kernel_function(void *context, uint64_t *address)
{
    const struct perf_reader *reader = context;
    const struct mapping *mapping = address_space_find(&reader->processes.kernel, *address);
    struct binary_function function;
    if (!mapping || !binary_symbol_at(mapping->binary, *address, &function))
        return NULL;
    *address = function.offset;
    return function.name;
}

/* Samples count without the formats, so damage to those is no failure. */
static void read_tracepoint_formats(struct perf_reader *reader)
{
    struct cursor formats = perfdata_feature(&reader->file, FEATURE_TRACING_DATA);
    if (reader->tracepoints || !cursor_left(&formats))
        return;
    struct error *error =
        tracepoints_create(&reader->file, name_kernel_function, reader, &reader->tracepoints);
    if (error)
        observer_note(reader->reading->options->observer, "%s: %s", reader->reading->source->name,
                      error->message);
    error_destroy(error);
}

static unsigned content_of(const struct perf_event_attr *attr)
{
    uint64_t type = attr->sample_type;
    return (type & PERF_SAMPLE_TIME ? HAS_TIME : 0) |
           (type & PERF_SAMPLE_TID ? HAS_THREADS | HAS_COMM : 0) |
           (type & PERF_SAMPLE_CPU ? HAS_CPU : 0) |
           (type & PERF_SAMPLE_CALLCHAIN ? HAS_STACKS : 0) |
           (type & PERF_SAMPLE_BRANCH_STACK && !attr_has_call_branches(attr) ? HAS_BRANCHES : 0);
}

static const char *event_name(struct perf_reader *reader, const struct perfdata_event *event)
{
    if (event->name)
        return event->name;
    reader->text.size = 0;
    if (event->attr.type != PERF_TYPE_TRACEPOINT || !reader->tracepoints ||
        !tracepoints_write_name(reader->tracepoints, event->attr.config, &reader->text))
        attr_write_name(&reader->text, &event->attr);
    return buffer_string(&reader->text);
}

static void describe_event(struct perf_reader *reader, uint32_t index)
{
    struct catalog *catalog = reader->catalog;
    const struct perfdata_event *source = &reader->file.events.items[index];
    const struct perf_event_attr *attr = &source->attr;
    const char *name = event_name(reader, source);
    if (index == catalog->events.count)
        catalog_add_event(catalog, name);
    struct event *event = &catalog->events.items[index];
    bool is_software = attr->type == PERF_TYPE_SOFTWARE;
    event->name = string_intern(&catalog->strings, name);
    event->leader = source->leader;
    event->group_name = string_intern(&catalog->strings, source->group_name);
    event->unit = unit_of_event(source->unit, name, attr);
    event->is_off_cpu = text_starts_with(name, "offcpu-time");
    event->is_hidden = is_software && attr->config == PERF_COUNT_SW_DUMMY && !event->is_off_cpu;
    event->is_tracepoint = attr->type == PERF_TYPE_TRACEPOINT;
    /* Recordings older than the field have it as zero. */
    event->filters_branches =
        attr->branch_sample_type && !(attr->branch_sample_type & PERF_SAMPLE_BRANCH_ANY);
    event->perf_type = attr->type;
    event->perf_sample_type = attr->sample_type;
    if (event->is_hidden && text_equals(name, SITES_EVENT_NAME))
        reader->sites_event = index;
    catalog->content |= content_of(attr);
}

void reader_expect_build_id(struct perf_reader *reader, const struct perfdata_build_id_entry *entry)
{
    bool in_kernel = entry->cpu_mode == PERF_RECORD_MISC_KERNEL;
    if (!*entry->path || (!in_kernel && entry->cpu_mode != PERF_RECORD_MISC_USER))
        return;
    /* perf loses the build id of a module that is listed as user code. */
    if (reader->reading->options->policies.unchecked_mappings && !in_kernel &&
        text_ends_with(entry->path, ".ko"))
        return;
    struct build_id id = build_id_of(entry->id, entry->size);
    binary_store_expect(reader->store, entry->path, &id);
}

static void describe_machine(struct perf_reader *reader)
{
    const struct perfdata_file *file = &reader->file;
    struct catalog *catalog = reader->catalog;
    catalog->host = string_intern(&catalog->strings, perfdata_feature_text(file, FEATURE_HOSTNAME));
    const char *release = perfdata_feature_text(file, FEATURE_OSRELEASE);
    if (*release)
        binary_store_set_kernel_release(reader->store, release);
    const struct arch *arch = arch_named(perfdata_feature_text(file, FEATURE_ARCH));
    /* perf, as distributions build it, unwinds only for the processor that it runs on. */
    bool is_left = reader->reading->options->policies.raw_stacks && arch != arch_named("");
    reader->stacks.dumps.arch = file->swap || is_left ? NULL : arch;
    reader->stacks.branch_depth = perfdata_branch_depth(file);
    struct cursor clock = perfdata_feature(file, FEATURE_CLOCK_DATA);
    cursor_skip(&clock, offsetof(struct perfdata_clock_data, wall_ns));
    uint64_t wall = cursor_u64(&clock);
    uint64_t time = cursor_u64(&clock);
    catalog->wall_start = wall > time && !clock.failed ? wall - time : 0;
    struct cursor ids = perfdata_feature(file, FEATURE_BUILD_ID);
    if (ids.failed || reader->has_build_ids)
        return;
    reader->has_build_ids = true;
    for (struct perfdata_build_id_entry entry; build_ids_next(&ids, &entry);)
        reader_expect_build_id(reader, &entry);
}

/* Debug information is slow to read, so it is left alone unless stacks will show it. */
static bool shows_inlines(const struct perf_reader *reader, const struct perf_event_attr *attr)
{
    uint64_t needed = reader->reading->options->policies.raw_stacks ? PERF_SAMPLE_STACK_USER
                                                                    : PERF_SAMPLE_CALLCHAIN;
    return attr->sample_type & needed && reader->sink->wants & WANT_INLINES;
}

/* Waits and allocations are told apart by their exact stacks. */
static bool may_drop_addresses(const struct perf_reader *reader)
{
    vec_for_each (event, &reader->catalog->events)
        if (event->is_off_cpu)
            return false;
    return reader->sink->wants & WANT_NO_ADDRESSES && reader->sites_event == NO_EVENT;
}

void reader_describe(struct perf_reader *reader)
{
    struct perfdata_file *file = &reader->file;
    if (file->has_new_features) {
        read_tracepoint_formats(reader);
        describe_machine(reader);
        for (uint32_t index = 0; index < reader->catalog->events.count; index++)
            describe_event(reader, index);
    }
    vec_for_each (index, &file->new_events) {
        describe_event(reader, *index);
        reader->resolver.symbolizer.inlines |=
            shows_inlines(reader, &file->events.items[*index].attr);
    }
    if (file->has_new_features || file->new_events.count)
        reader->resolver.symbolizer.drops_addresses = may_drop_addresses(reader);
    vec_extend_to(&reader->losses, file->events.count);
    file->has_new_features = false;
    file->new_events.count = 0;
}
