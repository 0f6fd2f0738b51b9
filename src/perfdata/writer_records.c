/* The records that the kernel would have written. */
#include "perfdata/writer.h"

enum { LONGEST_PATH = 4096 };

static size_t begin_record(struct perfdata_writer *writer, uint32_t type, uint16_t misc)
{
    struct perf_event_header header = {.type = type, .misc = misc};
    buffer_add(&writer->records, &header, sizeof header);
    return writer->records.size - sizeof header;
}

static void end_record(struct perfdata_writer *writer, size_t start)
{
    uint16_t size = writer->records.size - start;
    memcpy(writer->records.data + start + offsetof(struct perf_event_header, size), &size,
           sizeof size);
}

static uint64_t sample_type_of(const struct perfdata_writer *writer, struct record_origin origin)
{
    return writer->events[origin.event].attr.sample_type;
}

static void add_ids(struct buffer *out, int32_t pid, int32_t tid)
{
    perfdata_add_u32(out, pid);
    perfdata_add_u32(out, tid);
}

static void add_field(struct buffer *out, bool is_present, uint64_t value)
{
    if (is_present)
        perfdata_add_u64(out, value);
}

static void add_text(struct buffer *out, const char *text)
{
    size_t length = strnlen(text, LONGEST_PATH);
    buffer_add(out, text, length);
    buffer_add_repeated(out, 0, 8 - length % 8);
}

static void end_with_origin(struct perfdata_writer *writer, size_t start,
                            struct record_origin origin)
{
    struct buffer *out = &writer->records;
    uint64_t type = sample_type_of(writer, origin);
    if (type & PERF_SAMPLE_TID)
        add_ids(out, origin.pid, origin.tid);
    add_field(out, type & PERF_SAMPLE_TIME, time_in_file(&writer->names, origin.time));
    if (type & PERF_SAMPLE_CPU)
        add_ids(out, origin.cpu, 0);
    add_field(out, type & PERF_SAMPLE_IDENTIFIER, origin.event + 1);
    end_record(writer, start);
}

static void add_chain(struct buffer *out, const struct written_sample *sample)
{
    enum { OTHER_FIELDS = 256 };
    const struct sample_details *details = &sample->details;
    size_t taken =
        OTHER_FIELDS + details->raw_size + details->branch_count * sizeof(struct perf_branch_entry);
    size_t room = (PERFDATA_RECORD_LIMIT - MIN(taken, PERFDATA_RECORD_LIMIT)) / sizeof(uint64_t);
    bool is_cut = sample->chain_length > room;
    size_t kept = is_cut ? room : sample->chain_length;
    perfdata_add_u64(out, kept + is_cut);
    buffer_add(out, sample->chain, kept * sizeof(uint64_t));
    add_field(out, is_cut, ADDRESS_TRUNCATED);
}

static void add_raw(struct buffer *out, const struct sample_details *details)
{
    uint32_t padding = -(details->raw_size + sizeof(uint32_t)) % 8;
    perfdata_add_u32(out, details->raw_size + padding);
    buffer_add(out, details->raw, details->raw_size);
    buffer_add_repeated(out, 0, padding);
}

static void add_branches(struct buffer *out, const struct perf_event_attr *attr,
                         const struct sample_details *details)
{
    perfdata_add_u64(out, details->branch_count);
    add_field(out, attr->branch_sample_type & BRANCH_SAMPLE_HW_INDEX, UINT64_MAX);
    buffer_add(out, details->branches, details->branch_count * sizeof(struct perf_branch_entry));
}

void perfdata_write_sample(struct perfdata_writer *writer, const struct written_sample *sample)
{
    struct buffer *out = &writer->records;
    const struct record_origin *origin = &sample->origin;
    uint64_t type = sample_type_of(writer, *origin);
    uint64_t time = time_in_file(&writer->names, origin->time);
    size_t start = begin_record(writer, PERF_RECORD_SAMPLE, sample->misc);
    add_field(out, type & PERF_SAMPLE_IDENTIFIER, origin->event + 1);
    add_field(out, type & PERF_SAMPLE_IP, sample->ip);
    if (type & PERF_SAMPLE_TID)
        add_ids(out, origin->pid, origin->tid);
    add_field(out, type & PERF_SAMPLE_TIME, time);
    add_field(out, type & PERF_SAMPLE_ADDR, sample->details.data_address);
    if (type & PERF_SAMPLE_CPU)
        add_ids(out, origin->cpu, 0);
    add_field(out, type & PERF_SAMPLE_PERIOD, sample->details.period);
    if (type & PERF_SAMPLE_CALLCHAIN)
        add_chain(out, sample);
    if (type & PERF_SAMPLE_RAW)
        add_raw(out, &sample->details);
    if (type & PERF_SAMPLE_BRANCH_STACK)
        add_branches(out, &writer->events[origin->event].attr, &sample->details);
    add_field(out, type & PERF_SAMPLE_WEIGHT, sample->details.weight);
    add_field(out, type & PERF_SAMPLE_DATA_SRC, sample->details.data_source);
    end_record(writer, start);
    if (!writer->first_time || time < writer->first_time)
        writer->first_time = time;
    writer->last_time = MAX(writer->last_time, time);
}

static void add_file_identity(struct buffer *out, const struct embedded_binary *binary)
{
    if (binary->build_id_size) {
        uint8_t size[4] = {binary->build_id_size};
        buffer_add(out, size, sizeof size);
        buffer_add(out, binary->build_id, sizeof binary->build_id);
        return;
    }
    add_ids(out, binary->major, binary->minor);
    perfdata_add_u64(out, binary->inode);
    perfdata_add_u64(out, 0);
}

void perfdata_write_mapping(struct perfdata_writer *writer, struct record_origin origin,
                            const struct written_mapping *mapping)
{
    enum { READ = 1, WRITE = 2, EXECUTE = 4, PRIVATE = 2 };
    struct buffer *out = &writer->records;
    const struct embedded_binary *binary = &mapping->binary;
    uint16_t misc = binary->in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    misc |= binary->build_id_size ? MISC_MMAP_BUILD_ID : 0;
    misc |= mapping->executable ? 0 : PERF_RECORD_MISC_MMAP_DATA;
    size_t start = begin_record(writer, PERF_RECORD_MMAP2, misc);
    add_ids(out, origin.pid, origin.tid);
    perfdata_add_u64(out, mapping->start);
    perfdata_add_u64(out, mapping->end - mapping->start);
    perfdata_add_u64(out, mapping->file_offset);
    add_file_identity(out, binary);
    perfdata_add_u32(out, READ | (mapping->executable ? EXECUTE : WRITE));
    perfdata_add_u32(out, PRIVATE);
    add_text(out, binary->path);
    end_with_origin(writer, start, origin);
}

void perfdata_write_comm(struct perfdata_writer *writer, struct record_origin origin,
                         const char *comm, bool is_exec)
{
    size_t start = begin_record(writer, PERF_RECORD_COMM, is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0);
    char cut[PERFDATA_COMM_SIZE] = {0};
    memcpy(cut, comm, strnlen(comm, sizeof cut - 1));
    add_ids(&writer->records, origin.pid, origin.tid);
    add_text(&writer->records, cut);
    end_with_origin(writer, start, origin);
}

void perfdata_write_task(struct perfdata_writer *writer, struct record_origin origin, uint32_t type,
                         int32_t parent_pid, int32_t parent_tid)
{
    size_t start = begin_record(writer, type, 0);
    add_ids(&writer->records, origin.pid, parent_pid);
    add_ids(&writer->records, origin.tid, parent_tid);
    perfdata_add_u64(&writer->records, time_in_file(&writer->names, origin.time));
    end_with_origin(writer, start, origin);
}

void perfdata_write_switch(struct perfdata_writer *writer, const struct written_switch *change)
{
    size_t start =
        begin_record(writer, change->names_other ? PERF_RECORD_SWITCH_CPU_WIDE : PERF_RECORD_SWITCH,
                     change->misc);
    if (change->names_other)
        add_ids(&writer->records, change->other_pid, change->other_tid);
    end_with_origin(writer, start, change->origin);
}

void perfdata_write_lost(struct perfdata_writer *writer, struct record_origin origin,
                         uint64_t count)
{
    size_t start = begin_record(writer, PERF_RECORD_LOST, 0);
    perfdata_add_u64(&writer->records, origin.event + 1);
    perfdata_add_u64(&writer->records, count);
    end_with_origin(writer, start, origin);
}
