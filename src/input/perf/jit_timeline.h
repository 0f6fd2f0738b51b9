/* Keeps the JIT code of a recording's processes as it was at the time of the current sample. */
#pragma once

#include "perfdata/record.h"
#include "symbols/jit/jit.h"

struct perf_reader;

/* A zeroed one is empty. */
struct jit_timeline {
    VEC(struct jit_process) processes; /* those with code still to come */
    uint64_t next_change;              /* of any of them, or sooner */
    VEC(struct jit_table) early;       /* found by reading ahead, by its binary's number */
    bool has_read_ahead;
};

void jit_timeline_deinit(struct jit_timeline *timeline);
/* For each mapping, which may be a runtime's or that of a jitdump. */
void reader_note_jit_mapping(struct perf_reader *reader, const struct mapping_description *mapping);
/* For each JIT binary that the recording embeds, and each piece of its code. */
void reader_take_jit_binary(struct perf_reader *reader, uint32_t number);
void reader_take_jit_code(void *context, uint32_t binary, const struct jit_code *code);
/* Catches up with the first of these samples. Returns how many of them come before a change. */
size_t reader_advance_jit(struct perf_reader *reader, const struct perfdata_record *samples,
                          size_t count);
