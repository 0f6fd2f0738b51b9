#include "push/packing.h"

#include "base/alloc.h"
#include "base/codec/base64.h"
#include "base/text.h"
#include "model/pprof_format.h"
#include "output/export/pprof_builder.h"
#include "push/limits.h"

enum {
    /* No stack is begun past the first, and one that reaches the second is cut. */
    FULL_SIZE = SERVER_BURST_SIZE / 2,
    CUT_SIZE = SERVER_BURST_SIZE / 4 * 3,
    LONGEST_TYPE = 100,
};

struct packer {
    const struct packing *packing;
    const struct catalog *catalog;
    uint32_t cpu_event;     /* the one that goes as CPU time, or NO_ID */
    struct map free_times;  /* by the hash of a type's name: see take_time */
    uint64_t first_free_ns; /* the latest of those */
    bool is_stopped;
};

static uint32_t find_cpu_event(const struct series_table *table)
{
    uint32_t first = NO_ID;
    vec_for_each (entry, &table->entries) {
        uint32_t event = entry->series.event;
        const char *name = catalog_event_name(&table->catalog, event);
        if (event < first && !table->catalog.events.items[event].is_off_cpu &&
            event_name_counts_time(name) && !text_equals(name, WALL_CLOCK_EVENT_NAME))
            first = event;
    }
    return first;
}

/* A type is part of the server's query language, so it holds only letters, digits and _. */
static char *type_of(const struct packer *packer, uint32_t event)
{
    if (event == packer->cpu_event)
        return xstrdup(PPROF_TYPE_CPU);
    enum memory_event memory = packer->catalog->events.items[event].memory;
    if (memory)
        return xstrdup(memory == LIVE_BYTES ? "inuse_space" : "alloc_space");
    if (packer->catalog->events.items[event].is_off_cpu)
        return xstrdup(PPROF_TYPE_OFF_CPU);
    char *type = xasprintf("%.*s", LONGEST_TYPE, catalog_event_name(packer->catalog, event));
    for (char *next = type; *next; next++)
        if (!strchr(LABEL_NAME_CHARACTERS, *next))
            *next = '_';
    return type;
}

/*
 * Of profiles with equal labels in one millisecond, the server may keep only one. The parts of a
 * large profile have equal labels, and so have events whose names differ only until they are cut
 * or escaped. So each profile gets the first time from `start` on that its type has not had.
 */
static uint64_t take_time(struct packer *packer, const char *type, uint64_t start)
{
    struct map_entry *free_time = map_insert(&packer->free_times, hash_bytes(type, strlen(type)));
    uint64_t earliest = free_time->value ?: packer->packing->first_free_ns;
    uint64_t time = MAX(start, earliest);
    free_time->value = time + NS_PER_MS;
    packer->first_free_ns = MAX(packer->first_free_ns, free_time->value);
    return time;
}

static void write_request(struct buffer *body, const label_set *labels, struct found_labels found,
                          struct pprof_builder *builder)
{
    SCOPED(buffer_deinit) struct buffer gzipped = {0};
    SCOPED(buffer_deinit) struct buffer encoded = {0};
    pprof_finish(builder, &gzipped);
    base64_encode(&encoded, gzipped.data, gzipped.size);
    struct json_writer *json = &(struct json_writer){.out = body};
    json_begin_object(json, NULL);
    json_begin_array(json, "series");
    json_begin_object(json, NULL);
    labels_write(json, labels, found);
    json_begin_array(json, "samples");
    json_begin_object(json, NULL);
    json_string(json, "rawProfile", buffer_string(&encoded));
    json_end_object(json);
    json_end_array(json);
    json_end_object(json);
    json_end_array(json);
    json_end_object(json);
}

/* The server makes a series of the samples that have equal labels. */
static void add_entry(struct pprof_builder *builder, const struct series_entry *entry)
{
    const struct catalog *catalog = builder->catalog;
    SCOPED_FREE char *process = label_value_of(catalog_text(catalog, entry->series.process_name));
    const char *container = catalog_text(catalog, entry->series.container_id);
    struct pprof_label labels[3] = {0}, *next = labels;
    if (*process)
        *next++ = (struct pprof_label){.key = "process_name", .text = process};
    if (*container)
        *next = (struct pprof_label){.key = "container_id", .text = container};
    pprof_add_sample(builder, stack_at(&catalog->stacks, entry->stack), &entry->period, 1, labels);
}

static bool in_same_profile(struct series_key left, struct series_key right)
{
    return left.interval == right.interval && left.event == right.event;
}

/* Makes one request of the entries from `first` on, and returns the first that is not in it. */
static const struct series_entry *pack_profile(struct packer *packer,
                                               const struct series_entry *first)
{
    const struct packing *packing = packer->packing;
    const struct series_table *table = packing->table;
    SCOPED(pprof_builder_deinit)
    struct pprof_builder builder = {.catalog = packer->catalog,
                                    .depth_limit = SERVER_MOST_DEPTH,
                                    .size_limit = CUT_SIZE,
                                    .name_limit = SERVER_LONGEST_SYMBOL};
    const struct series_entry *entry = first;
    uint64_t samples = 0, period = 0;
    for (; entry <= vec_last(&table->entries) && in_same_profile(entry->series, first->series) &&
           builder.sample_count < SERVER_MOST_SAMPLES && pprof_size(&builder) < FULL_SIZE;
         entry++) {
        add_entry(&builder, entry);
        samples += entry->samples;
        period += entry->period;
    }
    SCOPED_FREE char *name = type_of(packer, first->series.event);
    struct pprof_type type = {
        .name = name, .unit = pprof_unit_of(&table->catalog.events.items[first->series.event])};
    pprof_add_type(&builder, PPROF_SAMPLE_TYPE, type);
    enum memory_event memory = table->catalog.events.items[first->series.event].memory;
    type.name = memory ? "space" : name;
    pprof_add_type(&builder, PPROF_PERIOD_TYPE, type);
    pprof_set_number(&builder, PPROF_PERIOD,
                     memory ? table->catalog.heap.rate : period / MAX(samples, 1));
    uint64_t start = packing->start_ns + first->series.interval * table->interval_ns;
    uint64_t left = packing->end_ns > start ? packing->end_ns - start : 0;
    pprof_set_number(&builder, PPROF_TIME, take_time(packer, name, start));
    pprof_set_number(&builder, PPROF_DURATION,
                     table->interval_ns ? MIN(left, table->interval_ns) : left);

    SCOPED_FREE char *profile_name = memory ? xstrdup("memory") : xasprintf("process_%s", name);
    SCOPED(parcel_deinit) struct parcel parcel = {.samples = samples, .time = start};
    write_request(&parcel.body, table->labels,
                  (struct found_labels){.profile_name = profile_name,
                                        .delta = memory == ALLOCATED_BYTES ? "false" : "",
                                        .host = packing->host,
                                        .slot = packing->slot},
                  &builder);
    packer->is_stopped = !packing->take_parcel(packing->context, &parcel);
    return entry;
}

uint64_t pack_series(const struct packing *packing)
{
    const struct series_table *table = packing->table;
    struct packer packer = {.packing = packing,
                            .catalog = &table->catalog,
                            .cpu_event = find_cpu_event(table),
                            .first_free_ns = packing->first_free_ns};
    const struct series_entry *entry = table->entries.items;
    while (entry && entry <= vec_last(&table->entries) && !packer.is_stopped)
        entry = pack_profile(&packer, entry);
    map_deinit(&packer.free_times);
    return packer.first_free_ns;
}
