/*
 * From PERF_RECORD_SAMPLE to the sample stream. Samples are taken in batches: all are decoded, and
 * their places among the repeats are fetched from memory, before the first is looked up.
 */
#include "input/perf/reader.h"

#define LIMIT_DEFERRED_BYTES (32U << 20)
#define LIMIT_CHAIN_BYTES (2U << 20)
#define FIRST_CHAIN_BYTES (256U << 10)
#define BYTES_BESIDE_A_CHAIN 128     /* its entries among the stacks and the repeats */
#define LEAVES_THAT_STAY_CACHED 1024 /* fetching fewer ahead costs more than it saves */

/* The Self time of corecut's own samples may belong to a Python frame, which is in the chain. */
static inline bool needs_chain(const struct perf_reader *reader, const struct perf_event_attr *attr)
{
    return attr->sample_type & PERF_SAMPLE_CALLCHAIN &&
           (reader->sink->wants & WANT_STACKS || reader->resolver.knows_synthetic);
}

bool reader_build_stack(struct perf_reader *reader, const struct stack_request *request,
                        struct sample *sample)
{
    struct stack_table *stacks = &reader->catalog->stacks;
    const struct stack_builder *builder = &reader->stacks;
    if (needs_chain(reader, request->attr)) {
        stack_build(&reader->stacks, request);
        sample->leaf = builder->leaf;
        if (builder->frames.count) {
            sample->stack = stack_intern(stacks, builder->frames.items, builder->frames.count);
            reader->chain_bytes += builder->frames.count * sizeof(frame_id) + BYTES_BESIDE_A_CHAIN;
            return true;
        }
    }
    struct address_scope scope =
        resolver_scope(&reader->resolver, request->space, request->cpu_mode);
    sample->leaf = resolve(&reader->resolver, &scope, sample->ip, ADDRESS_SAMPLED)->frame;
    sample->stack = stack_intern(stacks, &sample->leaf, 1);
    return false;
}

/* Each counter of a group that was read with the sample becomes a sample of what it gained. */
static struct error *emit_counters(struct perf_reader *reader, const struct stack_request *request,
                                   struct sample *sample)
{
    const struct perf_event_attr *attr = request->attr;
    uint32_t sampled_event = sample->event;
    for (size_t i = 0; i < request->sample->payload.counters.count; i++) {
        struct perfdata_counter counter = sample_counter(&reader->file, request->sample, i);
        bool has_id = attr->read_format & PERF_FORMAT_ID;
        sample->event =
            has_id ? perfdata_event_of_id(&reader->file, counter.id) : sampled_event + i;
        if (sample->event >= reader->file.events.count) {
            reader->samples_without_event++;
            continue;
        }
        /* An inherited counter counts for each thread apart. */
        uint64_t key = hash_pair(has_id ? counter.id : map_key_of(sample->event, sample->cpu),
                                 attr->inherit ? (uint32_t)sample->tid : 0);
        uint64_t *previous = &map_insert(&reader->counter_values, key)->value;
        sample->period = counter.value - (counter.value >= *previous ? *previous : 0);
        *previous = counter.value;
        if (sample->period)
            TRY(reader->sink->sample(reader->sink->context, sample));
    }
    return NULL;
}

/* `known` is the earlier sample that this one repeats, or NULL. */
static struct error *emit(struct perf_reader *reader, const struct pending_sample *pending,
                          struct repeat *known, const struct perfdata_array *user_part)
{
    const struct perfdata_sample *decoded = &pending->decoded;
    const struct perfdata_origin *origin = &decoded->origin;
    const struct sample_sink *sink = reader->sink;
    struct stack_request request = {.attr = &reader->file.events.items[origin->event].attr,
                                    .sample = decoded,
                                    .space = pending->space,
                                    .cpu_mode = pending->cpu_mode,
                                    .deferred = user_part,
                                    .number = pending->number};
    struct sample *sample = &reader->sample;
    sample->event = origin->event;
    sample->pid = origin->pid;
    sample->tid = origin->tid;
    sample->cpu = origin->cpu;
    sample->comm = pending->comm;
    sample->time = origin->time;
    sample->period = decoded->period;
    sample->count = 1;
    sample->ip = decoded->ip;
    sample->data_address = decoded->address;
    sample->branch_count = 0;
    sample->holds_gil = pending->record->misc & MISC_HOLDS_GIL;
    bool is_from_chain = false;
    if (known) {
        sample->leaf = known->leaf;
        sample->stack = known->stack;
        is_from_chain = known->is_from_chain;
    } else if (!(sink->wants & WANT_NO_NAMES)) {
        is_from_chain = reader_build_stack(reader, &request, sample);
        if (pending->may_repeat)
            TRY(repeats_add(&reader->repeats, pending->print, sample, is_from_chain,
                            pending->may_sum && reader->resolver.symbolizer.drops_addresses));
    }
    if (sink->wants & WANTS_OF_PARTS)
        reader_add_parts(reader, &request, is_from_chain, sample);
    if (UNLIKELY(request.attr->sample_type & PERF_SAMPLE_READ))
        return emit_counters(reader, &request, sample);
    return sink->sample(sink->context, sample);
}

/* Sums can stand for samples that hold nothing else that the sink wants. */
static inline bool may_sum(const struct perf_reader *reader, const struct perf_event_attr *attr)
{
    unsigned wants = reader->sink->wants;
    uint64_t telling =
        PERF_SAMPLE_READ | (wants & WANT_TRACE_TEXT ? PERF_SAMPLE_RAW : 0) |
        (wants & (WANT_BRANCHES | WANT_BRANCH_FRAMES) ? PERF_SAMPLE_BRANCH_STACK : 0);
    return wants & WANT_SUMS && !(attr->sample_type & telling);
}

/* What the samples of one thread and event have in common, until the next record of another kind.
 */
struct common_part {
    uint32_t event;
    int32_t pid, tid;
    string_id comm;
    const struct address_space *space;
    bool has_chain, has_call_branches, may_sum;
    struct fingerprint print;
};

static struct common_part common_part_of(struct perf_reader *reader, uint32_t event, int32_t pid,
                                         int32_t tid)
{
    const struct perf_event_attr *attr = &reader->file.events.items[event].attr;
    const struct thread *thread = thread_table_get(&reader->threads, pid, tid);
    struct common_part common = {.event = event,
                                 .pid = pid,
                                 .tid = tid,
                                 .comm = thread->comm,
                                 .space = thread->space,
                                 .has_chain = needs_chain(reader, attr),
                                 .has_call_branches = attr_has_call_branches(attr),
                                 .may_sum = may_sum(reader, attr)};
    fingerprint_add(&common.print, reader->processes.kernel.version, thread->space->version);
    fingerprint_add(&common.print, map_key_of(event, common.may_sum ? thread->comm : 0),
                    common.may_sum ? map_key_of(pid, tid) : 0);
    return common;
}

static ALWAYS_INLINE struct fingerprint print_of(const struct common_part *common,
                                                 const struct perfdata_record *record, uint64_t ip,
                                                 int32_t cpu, struct perfdata_array chain)
{
    uint64_t shape =
        map_key_of(common->may_sum ? cpu : 0, chain.count << 8 | record_cpu_mode(record));
    return fingerprint_finish(common->print, ip, shape, chain);
}

/* `common` is that of the sample before, and is brought up to date. */
static ALWAYS_INLINE struct error *prepare(struct perf_reader *reader,
                                           const struct perfdata_record *record, uint32_t event,
                                           struct common_part *common,
                                           struct pending_sample *pending)
{
    const struct perfdata_sample *decoded = &pending->decoded;
    const struct perfdata_origin *origin = &decoded->origin;
    TRY(sample_decode(&reader->file, record, event, &pending->decoded));
    if (event != common->event || origin->tid != common->tid || origin->pid != common->pid)
        *common = common_part_of(reader, event, origin->pid, origin->tid);
    struct perfdata_array chain = decoded->payload.chain;
    pending->record = record;
    pending->space = common->space;
    pending->comm = common->comm;
    pending->may_sum = common->may_sum;
    pending->cpu_mode = record_cpu_mode(record);
    pending->is_deferred = chain_is_deferred(chain, reader->file.swap, &pending->cookie);
    pending->may_repeat =
        !(common->has_chain &&
          (decoded->payload.registers.count || common->has_call_branches || pending->is_deferred));
    if (!pending->may_repeat)
        return NULL;
    chain.count = common->has_chain ? chain.count : 0;
    pending->print = print_of(common, record, decoded->ip, origin->cpu, chain);
    repeats_prefetch(&reader->repeats, pending->print);
    return NULL;
}

static struct error *emit_held(void *context, const struct perfdata_record *record,
                               const struct perfdata_array *user_part)
{
    struct perf_reader *reader = context;
    struct common_part common = {.event = NO_EVENT};
    struct pending_sample pending = {0};
    TRY(prepare(reader, record, record_event(&reader->file, record), &common, &pending));
    return emit(reader, &pending, NULL, user_part);
}

struct error *reader_release_samples(struct perf_reader *reader, const int32_t *tid)
{
    return tid ? deferred_release(&reader->deferred, *tid, 0, NULL, emit_held, reader)
               : deferred_release_all(&reader->deferred, emit_held, reader);
}

static inline struct error *finish(struct perf_reader *reader, const struct pending_sample *pending)
{
    const struct perfdata_sample *decoded = &pending->decoded;
    if (UNLIKELY(pending->is_deferred)) {
        deferred_hold(&reader->deferred, decoded->origin.tid, pending->cookie, pending->record);
        return reader->deferred.held_bytes > LIMIT_DEFERRED_BYTES
                   ? reader_release_samples(reader, NULL)
                   : NULL;
    }
    struct repeat *known =
        pending->may_repeat ? repeats_find(&reader->repeats, pending->print) : NULL;
    if (!known || !pending->may_sum || UNLIKELY(known->count == REPEAT_COUNT_LIMIT))
        return emit(reader, pending, known, NULL);
    repeat_count(known, decoded->period, decoded->origin.time);
    return NULL;
}

static void announce_stacks(const struct perf_reader *reader, const struct pending_sample *end)
{
    frame_id leaves[RECORD_BATCH_SIZE];
    stack_id stacks[RECORD_BATCH_SIZE];
    size_t count = 0;
    for (const struct pending_sample *pending = reader->batch; pending < end; pending++) {
        const struct repeat *known =
            pending->may_repeat ? repeats_find(&reader->repeats, pending->print) : NULL;
        if (!known)
            continue;
        leaves[count] = known->leaf;
        stacks[count++] = known->stack;
    }
    reader->sink->expect(reader->sink->context, leaves, stacks, count);
}

/* Distinct chains never stop coming, so a sink that has no use for old ones is spared their memory.
 */
static struct error *bound_stacks(struct perf_reader *reader)
{
    const struct sample_sink *sink = reader->sink;
    bool are_referred_to = reader->sites_event != NO_EVENT || reader->catalog->stalls.count;
    /* The first chains meet most of the code, and so touch the most pages. */
    size_t limit = MIN(MAX(reader->chain_bytes_forgotten, FIRST_CHAIN_BYTES), LIMIT_CHAIN_BYTES);
    if (!sink->forget_stacks || are_referred_to || reader->chain_bytes < limit)
        return NULL;
    TRY(repeats_clear(&reader->repeats));
    sink->forget_stacks(sink->context);
    stack_table_deinit(&reader->catalog->stacks);
    binary_store_release_pages(reader->store);
    source_release_pages(reader->reading->source);
    reader->chain_bytes_forgotten += reader->chain_bytes;
    reader->chain_bytes = 0;
    return NULL;
}

static struct error *take_batch(struct perf_reader *reader, const struct perfdata_record *records,
                                size_t count)
{
    TRY(bound_stacks(reader));
    struct pending_sample *end = reader->batch;
    struct common_part common = {.event = NO_EVENT};
    struct error *damage = NULL;
    for (const struct perfdata_record *record = records; record < records + count; record++) {
        uint32_t event = record_event(&reader->file, record);
        if (UNLIKELY(event == NO_EVENT)) {
            reader->samples_without_event++;
            continue;
        }
        end->number = ++reader->sample_count;
        if (UNLIKELY(event == reader->sites_event)) {
            damage = reader_take_site(reader, record, event);
            if (damage)
                break;
            continue;
        }
        damage = prepare(reader, record, event, &common, end);
        if (UNLIKELY(damage))
            break;
        end++;
    }
    if (reader->sink->expect &&
        (reader->repeats.used > LEAVES_THAT_STAY_CACHED ||
         (end > reader->batch && reader->batch->decoded.payload.chain.count)))
        announce_stacks(reader, end);
    for (struct pending_sample *pending = reader->batch; reader->sink->sample && pending < end;
         pending++) {
        struct error *error = finish(reader, pending);
        if (UNLIKELY(error)) {
            error_destroy(damage);
            return error;
        }
    }
    return damage;
}

/* All that a sum needs of a sample without a chain. */
struct flat_sample {
    struct fingerprint print;
    uint64_t period, time;
};

/* Reads the first, and those of the same thread that follow it. Returns their number. */
__attribute__((noinline)) static size_t
read_thread_samples(const struct repeats *repeats, const struct common_part *common,
                    struct usual_layout usual, uint64_t fixed_period,
                    const struct perfdata_record *records, size_t count,
                    struct flat_sample *restrict samples)
{
    for (size_t at = 0; at < count; at++) {
        struct usual_fields fields = sample_usual_fields(&records[at], &usual, fixed_period);
        if (UNLIKELY((fields.tid != common->tid || fields.pid != common->pid) && at))
            return at;
        struct fingerprint print =
            print_of(common, &records[at], fields.ip, fields.cpu, (struct perfdata_array){0});
        samples[at].print = print;
        samples[at].period = fields.period;
        samples[at].time = fields.time;
        repeats_prefetch(repeats, print);
    }
    return count;
}

/* Returns how many of the records, from the first on, are such samples of one event. */
static size_t read_flat_samples(struct perf_reader *reader, const struct perfdata_record *records,
                                size_t count, struct flat_sample *samples)
{
    uint32_t event = record_event(&reader->file, records);
    if (event == NO_EVENT || event == reader->sites_event)
        return 0;
    const struct perfdata_event *described = &reader->file.events.items[event];
    const struct usual_layout usual = described->usual;
    if (!usual.fixed_words || usual.depth_at || !may_sum(reader, &described->attr))
        return 0;
    size_t whole = 0;
    while (whole < count &&
           cursor_left(&records[whole].body) >= usual.fixed_words * sizeof(uint64_t))
        whole++;
    for (size_t at = 1; reader->file.events.count > 1 && at < whole; at++)
        if (record_event(&reader->file, &records[at]) != event)
            whole = at;
    uint64_t fixed_period = described->attr.sample_period;
    for (size_t at = 0; at < whole;) {
        struct usual_fields first = sample_usual_fields(&records[at], &usual, fixed_period);
        struct common_part common = common_part_of(reader, event, first.pid, first.tid);
        at += read_thread_samples(&reader->repeats, &common, usual, fixed_period, records + at,
                                  whole - at, samples + at);
    }
    return whole;
}

/* Flat samples come by the million, so those that only add to a sum take a short way. */
struct error *reader_take_samples(struct perf_reader *reader, const struct perfdata_record *records,
                                  size_t count)
{
    struct flat_sample flat[RECORD_BATCH_SIZE];
    size_t flat_count = read_flat_samples(reader, records, count, flat);
    for (size_t at = 0; at < flat_count; at++) {
        struct repeat *known = repeats_find(&reader->repeats, flat[at].print);
        if (UNLIKELY(!known || known->count == REPEAT_COUNT_LIMIT)) {
            TRY(take_batch(reader, &records[at], 1));
            continue;
        }
        repeat_count(known, flat[at].period, flat[at].time);
        reader->sample_count++;
    }
    return flat_count < count ? take_batch(reader, records + flat_count, count - flat_count) : NULL;
}

struct error *reader_lookahead_samples(struct perf_reader *reader, struct lookahead *lookahead,
                                       const struct perfdata_record *records, size_t count)
{
    struct perfdata_sample *sample = &reader->batch->decoded;
    for (const struct perfdata_record *record = records; record < records + count; record++) {
        uint32_t event = record_event(&reader->file, record);
        if (event == NO_EVENT)
            continue;
        reader->sample_count++;
        TRY(sample_decode(&reader->file, record, event, sample));
        const struct perf_event_attr *attr = &reader->file.events.items[event].attr;
        const struct thread *thread =
            thread_table_get(&reader->threads, sample->origin.pid, sample->origin.tid);
        if (attr_needs_unwinding(attr) && sample->payload.registers.count &&
            !lookahead_add(lookahead, reader->sample_count, attr, &sample->payload, thread->space))
            return error_new("the reader has stopped");
    }
    return NULL;
}

struct error *reader_take_deferred_chain(struct perf_reader *reader,
                                         const struct perfdata_record *record)
{
    uint64_t cookie;
    struct perfdata_array chain;
    TRY(sample_decode_deferred(record, &cookie, &chain));
    return deferred_release(&reader->deferred, perfdata_origin_of(&reader->file, record).tid,
                            cookie, &chain, emit_held, reader);
}
