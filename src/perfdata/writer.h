/*
 * Writes perf.data, in file mode or pipe mode, as perf 6.1 reads it. It knows only the format.
 * Records pile up in `records` until a round ends, and then go to `out`.
 */
#pragma once

#include "perfdata/names.h"

struct written_event {
    /*
     * sample_type may hold IDENTIFIER, IP, TID, TIME, ADDR, CPU, PERIOD, CALLCHAIN, RAW,
     * BRANCH_STACK, WEIGHT and DATA_SRC. With several events, all need IDENTIFIER.
     */
    struct perf_event_attr attr;
    const char *name, *unit;
    const char *group_name; /* on the leader of a group */
    uint32_t leader;
};

/* Whom a record is about, and when. */
struct record_origin {
    uint32_t event; /* an index; 0 for records that belong to none */
    int32_t pid, tid;
    uint32_t cpu;
    uint64_t time;
};

/* The parts of a sample that pass from the kernel to the file unchanged. */
struct sample_details {
    uint64_t period, data_address, weight, data_source;
    const void *raw;
    uint32_t raw_size;                        /* 4 less than a multiple of 8 */
    const struct perf_branch_entry *branches; /* newest first */
    uint32_t branch_count;
};

struct written_sample {
    struct record_origin origin;
    struct sample_details details;
    uint16_t misc; /* PERF_RECORD_MISC_USER, PERF_RECORD_MISC_EXACT_IP... */
    uint64_t ip;
    const uint64_t *chain; /* with its PERF_CONTEXT_* entries; cut and marked if it is too long */
    size_t chain_length;
};

struct written_mapping {
    uint64_t start, end, file_offset;
    struct embedded_binary binary; /* its number and pid are not used */
    bool executable;
};

struct written_switch {
    struct record_origin origin;
    uint16_t misc;    /* PERF_RECORD_MISC_SWITCH_OUT and its like */
    bool names_other; /* the thread on the other side, as when whole CPUs are watched */
    int32_t other_pid, other_tid;
};

/* Set the first members, zero the rest, add any features, and begin. Must not move after that. */
struct perfdata_writer {
    struct buffer *out;
    const struct written_event *events;
    size_t event_count;
    bool pipe_mode;
    int compression_level; /* 0 for none */

    struct buffer features[FEATURE_KNOWN_COUNT]; /* those with content are written */
    struct buffer records, name_records;
    struct names_encoder names; /* what is added here precedes all the records of its round */
    struct perfdata_file_header header;
    struct ZSTD_CCtx_s *compressor;
    uint64_t first_time, last_time, unpacked_size;
    uint64_t size;        /* of the whole file, once finished; in pipe mode, of the records */
    bool lacks_a_feature; /* in pipe mode, as it was too large for a record */
};

void perfdata_writer_deinit(struct perfdata_writer *writer);
void perfdata_writer_begin(struct perfdata_writer *writer);
/* No later record may be older than the newest one of the round before this one. */
void perfdata_writer_end_round(struct perfdata_writer *writer);
/* In file mode, the caller then puts `header` over the first bytes of the file. */
void perfdata_writer_finish(struct perfdata_writer *writer);

void perfdata_write_sample(struct perfdata_writer *writer, const struct written_sample *sample);
void perfdata_write_mapping(struct perfdata_writer *writer, struct record_origin origin,
                            const struct written_mapping *mapping);
void perfdata_write_comm(struct perfdata_writer *writer, struct record_origin origin,
                         const char *comm, bool is_exec);
/* `type` is PERF_RECORD_FORK or PERF_RECORD_EXIT. */
void perfdata_write_task(struct perfdata_writer *writer, struct record_origin origin, uint32_t type,
                         int32_t parent_pid, int32_t parent_tid);
void perfdata_write_switch(struct perfdata_writer *writer, const struct written_switch *change);
void perfdata_write_lost(struct perfdata_writer *writer, struct record_origin origin,
                         uint64_t count);

/* For the content of feature sections. */
void perfdata_add_u32(struct buffer *out, uint32_t value);
void perfdata_add_u64(struct buffer *out, uint64_t value);
void perfdata_add_string(struct buffer *out, const char *text);
/* Adds to FEATURE_BUILD_ID. */
void perfdata_writer_add_build_id(struct perfdata_writer *writer,
                                  const struct embedded_binary *binary);
