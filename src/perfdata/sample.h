/* Decodes PERF_RECORD_SAMPLE. Arrays stay in the record, in the file's byte order. */
#pragma once

#include "model/sample.h"
#include "perfdata/record.h"

struct perfdata_array {
    const uint8_t *data;
    size_t count;
};

/* The parts of a sample whose size varies. */
struct perfdata_payload {
    struct perfdata_array counters;  /* of PERF_SAMPLE_READ */
    struct perfdata_array chain;     /* u64, leaf first, with PERF_CONTEXT_* among them */
    struct perfdata_array raw;       /* bytes */
    struct perfdata_array branches;  /* newest first */
    struct perfdata_array registers; /* u64: those in attr.sample_regs_user */
    struct perfdata_array stack;     /* bytes, from the user's stack pointer */
    uint64_t register_abi, weight, data_source;
    uint16_t latency;
};

struct perfdata_sample {
    struct perfdata_origin origin;
    uint64_t ip, address, period;
    bool has_payload; /* more of it than the chain may be set */
    struct perfdata_payload payload;
};

struct perfdata_counter {
    uint64_t id, value;
};

static inline uint64_t array_u64(struct perfdata_array array, size_t index, bool swap)
{
    uint64_t word;
    memcpy(&word, array.data + index * sizeof word, sizeof word);
    return UNLIKELY(swap) ? __builtin_bswap64(word) : word;
}

struct usual_fields {
    uint64_t ip, time, period;
    int32_t pid, tid, cpu;
};

/* The record must hold the layout's fixed words. */
static ALWAYS_INLINE struct usual_fields sample_usual_fields(const struct perfdata_record *record,
                                                             const struct usual_layout *usual,
                                                             uint64_t fixed_period)
{
    enum { WORD = sizeof(uint64_t) };
    struct perfdata_array words = {.data = record->body.next};
    int32_t pid, tid, cpu = -1;
    memcpy(&pid, words.data + WORD, sizeof pid);
    memcpy(&tid, words.data + WORD + sizeof pid, sizeof tid);
    if (usual->cpu_at)
        memcpy(&cpu, words.data + usual->cpu_at * WORD, sizeof cpu);
    return (struct usual_fields){
        .ip = array_u64(words, 0, false),
        .time = array_u64(words, 2, false),
        .period = usual->period_at ? array_u64(words, usual->period_at, false) : fixed_period,
        .pid = pid,
        .tid = tid,
        .cpu = cpu};
}

/* sample_decode without its shortcut. */
struct error *sample_decode_any(const struct perfdata_file *file,
                                const struct perfdata_record *record, uint32_t event,
                                struct perfdata_sample *sample) MUST_CHECK;

/* `sample` must start zeroed; reusing it saves clearing the payload for each record. */
MUST_CHECK static inline struct error *sample_decode(const struct perfdata_file *file,
                                                     const struct perfdata_record *record,
                                                     uint32_t event, struct perfdata_sample *sample)
{
    enum { WORD = sizeof(uint64_t) };
    const struct perfdata_event *described = &file->events.items[event];
    const struct usual_layout *usual = &described->usual;
    struct perfdata_array fields = {.data = record->body.next,
                                    .count = cursor_left(&record->body) / WORD};
    size_t fixed = usual->fixed_words;
    if (UNLIKELY(!fixed || fields.count < fixed || sample->has_payload))
        return sample_decode_any(file, record, event, sample);
    uint64_t depth = usual->depth_at ? array_u64(fields, usual->depth_at, false) : 0;
    if (UNLIKELY(depth > fields.count - fixed))
        return sample_decode_any(file, record, event, sample);
    struct perfdata_origin *origin = &sample->origin;
    origin->event = event;
    struct usual_fields own = sample_usual_fields(record, usual, described->attr.sample_period);
    origin->pid = own.pid;
    origin->tid = own.tid;
    origin->cpu = own.cpu;
    origin->time = own.time;
    origin->id = usual->id_at ? array_u64(fields, usual->id_at, false) : 0;
    sample->ip = own.ip;
    sample->address = 0;
    sample->period = own.period;
    sample->payload.chain =
        (struct perfdata_array){.data = fields.data + fixed * WORD, .count = depth};
    return NULL;
}

struct perfdata_counter sample_counter(const struct perfdata_file *file,
                                       const struct perfdata_sample *sample, size_t index);
struct branch sample_branch(const struct perfdata_sample *sample, size_t index, bool swap);

/* RECORD_CALLCHAIN_DEFERRED: the user part of the earlier chains that end in `cookie`. */
struct error *sample_decode_deferred(const struct perfdata_record *record, uint64_t *cookie,
                                     struct perfdata_array *chain) MUST_CHECK;
