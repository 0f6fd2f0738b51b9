/* The state of one pass over a perf.data, which the files of this folder share. */
#pragma once

#include "input/input.h"
#include "input/perf/deferred.h"
#include "input/perf/heap_reader.h"
#include "input/perf/jit_timeline.h"
#include "input/perf/repeats.h"
#include "input/perf/stack_builder.h"
#include "input/perf/threads.h"
#include "perfdata/order.h"
#include "perfdata/tracepoints.h"

/* The kernel reports lost samples as it goes. perf may repeat their number when it ends. */
struct losses {
    uint64_t in_buffer, in_hardware, in_summary;
};

/* A sample that is decoded and waits for its stack. */
struct pending_sample {
    const struct perfdata_record *record;
    uint64_t number; /* see stack_request */
    const struct address_space *space;
    string_id comm;
    uint8_t cpu_mode;
    bool is_deferred, may_repeat, may_sum;
    struct fingerprint print; /* with `may_repeat` */
    uint64_t cookie;          /* with `is_deferred` */
    struct perfdata_sample decoded;
};

struct perf_reader {
    const struct reading *reading;
    struct catalog *catalog;
    const struct sample_sink *sink;
    struct perfdata_file file;
    bool has_build_ids;

    struct binary_store *store;
    struct process_table processes;
    struct thread_table threads;
    struct resolver resolver;
    struct stack_builder stacks;
    struct tracepoints *tracepoints; /* NULL without their formats */
    struct names_decoder names;
    VEC(struct binary *) embedded_binaries;
    bool names_are_damaged;
    struct jit_timeline jit;
    struct heap_reader heap;
    uint32_t sites_event; /* the index of SITES_EVENT_NAME, or NO_EVENT */

    uint64_t sample_count;
    struct repeats repeats;
    size_t chain_bytes, chain_bytes_forgotten; /* about what the stacks of chains take */
    struct deferred_samples deferred;
    struct map counter_values; /* of PERF_SAMPLE_READ, by id */
    VEC(struct losses) losses; /* by event */
    uint64_t samples_without_event, unprinted_traces, hardware_trace_bytes;

    /* Reused for each sample. */
    struct pending_sample batch[RECORD_BATCH_SIZE];
    struct sample sample;
    struct sample_detail detail;
    VEC(struct branch) branches;
    struct buffer text;
};

/* description.c: brings the catalog and the symbol search up to date with `file`. */
void reader_describe(struct perf_reader *reader);
void reader_expect_build_id(struct perf_reader *reader,
                            const struct perfdata_build_id_entry *entry);

/* samples.c */
/* Sets the leaf and the stack. Returns whether the stack is made from a chain. */
bool reader_build_stack(struct perf_reader *reader, const struct stack_request *request,
                        struct sample *sample);
struct error *reader_take_samples(struct perf_reader *reader, const struct perfdata_record *records,
                                  size_t count) MUST_CHECK;
/* What the lookahead's pass does in its place. An error ends that pass. */
struct error *reader_lookahead_samples(struct perf_reader *reader, struct lookahead *lookahead,
                                       const struct perfdata_record *records, size_t count)
    MUST_CHECK;
struct error *reader_take_deferred_chain(struct perf_reader *reader,
                                         const struct perfdata_record *record) MUST_CHECK;
/* Gives up waiting for user call chains: those of one thread, or for NULL of all. */
struct error *reader_release_samples(struct perf_reader *reader, const int32_t *tid) MUST_CHECK;

/* side_band.c: every record that is no sample. */
struct error *reader_take_side_band(struct perf_reader *reader,
                                    const struct perfdata_record *record) MUST_CHECK;

/* sample_parts.c: the parts of a sample that only some sinks want: branches, tracepoint fields and
 * the detail. */

#define WANTS_OF_PARTS (WANT_BRANCHES | WANT_BRANCH_FRAMES | WANT_TRACE_TEXT | WANT_DETAIL)

/* What is added lasts until the next call. */
void reader_add_parts(struct perf_reader *reader, const struct stack_request *request,
                      bool is_from_chain, struct sample *sample);
