#include "perfdata/stream.h"

#include <errno.h>
#include <inttypes.h>
#include <zstd.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/limits.h"
#include "perfdata/features.h"

enum {
    BLOCK_SIZE = 1 << 19,
    MAPPED_STEP = 1 << 20,
    MOST_SEARCHED_RUNS = 4096,
    /* simpleperf's own record types keep the high half of their size in `misc`. */
    SIMPLEPERF_FIRST_TYPE = 32768,
    SIMPLEPERF_LAST_TYPE = 32768 + 31,
};
#define LIMIT_TRACING_DATA (64U << 20)
#define LIMIT_TRACE_PAYLOAD (UINT64_C(1) << 36)

/* Bytes on their way to becoming records: those of the input, or those that were unpacked. */
struct feed {
    struct record_block *block;
    size_t next;           /* in the block */
    uint64_t payload_left; /* bytes that belong to the last record but lie outside its size */
    bool keeps_payload;
};

struct walk {
    struct perfdata_stream *stream;
    struct perfdata_file *file;
    struct record_order order;
    struct feed input, unpacked;
    ZSTD_DStream *unpacker;
    uint64_t packed_size, unpacked_size;
    struct buffer tracing_data;
    bool is_over;
};

static void walk_deinit(struct walk *walk)
{
    record_order_deinit(&walk->order);
    record_block_release(&walk->order, walk->input.block);
    record_block_release(&walk->order, walk->unpacked.block);
    ZSTD_freeDStream(walk->unpacker);
    buffer_deinit(&walk->tracing_data);
}

/* Leaves room for a record of any size, moving the unfinished one to a new block if need be. */
static struct record_block *feed_make_room(struct walk *walk, struct feed *feed)
{
    struct record_block *old = feed->block;
    if (old && old->capacity > old->size + PERFDATA_RECORD_LIMIT)
        return old;
    struct record_block *block = feed->block = record_block_create(&walk->order, BLOCK_SIZE);
    if (old) {
        block->size = old->size - feed->next;
        block->offset = old->offset + feed->next;
        memcpy(block->room, old->data + feed->next, block->size);
        record_block_release(&walk->order, old);
    }
    feed->next = 0;
    return block;
}

static struct error *scan(struct walk *walk, struct feed *feed);

/* All compressed records together are one zstd stream, and the records inside straddle them. */
static struct error *unpack(struct walk *walk, const struct perfdata_record *record)
{
    struct cursor body = record->body;
    uint64_t size = record->type == RECORD_COMPRESSED2 ? cursor_u64(&body) : cursor_left(&body);
    ZSTD_inBuffer packed = {.src = cursor_bytes(&body, size), .size = size};
    TRY(record_check(record, &body));
    if (!walk->unpacker && !(walk->unpacker = ZSTD_createDStream()))
        return error_system(ENOMEM, "cannot unpack it");
    walk->packed_size += size;
    for (bool may_hold_more = true; may_hold_more && !walk->is_over;) {
        struct record_block *block = feed_make_room(walk, &walk->unpacked);
        block->is_unpacked = true;
        block->offset = record->offset;
        ZSTD_outBuffer room = {.dst = block->room, .size = block->capacity, .pos = block->size};
        size_t status = ZSTD_decompressStream(walk->unpacker, &room, &packed);
        if (ZSTD_isError(status))
            return perfdata_damage(record->offset, "compressed data does not unpack (%s)",
                                   ZSTD_getErrorName(status));
        walk->unpacked_size += room.pos - block->size;
        if (walk->unpacked_size > LIMIT_HELD_INPUT + walk->packed_size * LIMIT_RECORDS_RATIO)
            return perfdata_damage(record->offset, "compressed data grows more than %u times",
                                   LIMIT_RECORDS_RATIO);
        block->size = room.pos;
        may_hold_more = packed.pos < packed.size || room.pos == room.size;
        TRY(scan(walk, &walk->unpacked));
    }
    return NULL;
}

static struct error *expect_tracing_data(struct walk *walk, struct feed *feed,
                                         const struct perfdata_record *record)
{
    struct cursor body = record->body;
    uint32_t size = cursor_u32(&body);
    if (size > LIMIT_TRACING_DATA)
        return perfdata_damage(record->offset, "tracepoint formats cannot take %u bytes", size);
    /* simpleperf keeps the data inside the record. */
    if (size <= cursor_left(&body))
        return perfdata_copy_feature(walk->file, FEATURE_TRACING_DATA, body, record->offset);
    walk->tracing_data.size = 0;
    feed->payload_left = size;
    feed->keeps_payload = true;
    return NULL;
}

static struct error *expect_hardware_trace(struct feed *feed, const struct perfdata_record *record)
{
    struct cursor body = record->body;
    feed->payload_left = cursor_u64(&body);
    if (feed->payload_left > LIMIT_TRACE_PAYLOAD)
        return perfdata_damage(record->offset, "a hardware trace cannot take %" PRIu64 " bytes",
                               feed->payload_left);
    return NULL;
}

static struct error *pass_payload(struct walk *walk, struct feed *feed)
{
    const uint8_t *start = feed->block->data + feed->next;
    size_t size = MIN(feed->payload_left, feed->block->size - feed->next);
    feed->next += size;
    feed->payload_left -= size;
    if (!feed->keeps_payload)
        return NULL;
    buffer_add(&walk->tracing_data, start, size);
    if (feed->payload_left)
        return NULL;
    feed->keeps_payload = false;
    struct cursor data =
        cursor_over(walk->tracing_data.data, walk->tracing_data.size, walk->file->swap);
    return perfdata_copy_feature(walk->file, FEATURE_TRACING_DATA, data,
                                 record_block_offset(feed->block, start));
}

/* The tool's own records have no time, and take effect at once. */
static struct error *take_tool_record(struct walk *walk, struct feed *feed,
                                      struct perfdata_record record)
{
    switch (record.type) {
    case RECORD_FINISHED_ROUND:
        TRY(record_order_end_round(&walk->order));
        break;
    case RECORD_COMPRESSED:
    case RECORD_COMPRESSED2:
        if (feed == &walk->unpacked)
            return perfdata_damage(record.offset, "compressed data holds compressed data");
        TRY(unpack(walk, &record));
        break;
    case RECORD_HEADER_TRACING_DATA:
        TRY(expect_tracing_data(walk, feed, &record));
        break;
    case RECORD_AUXTRACE:
        TRY(expect_hardware_trace(feed, &record));
        break;
    default:
        if (record.type >= SIMPLEPERF_FIRST_TYPE && record.type <= SIMPLEPERF_LAST_TYPE)
            feed->payload_left = (uint64_t)record.misc << 16;
        TRY(perfdata_take_description(walk->file, &record));
    }
    TRY(walk->stream->deliver(walk->stream->context, &record, 1));
    return feed->payload_left ? pass_payload(walk, feed) : NULL;
}

static struct error *take_untimed_record(struct walk *walk, struct perfdata_record record)
{
    if (!walk->file->events.count)
        return perfdata_damage(record.offset, "a record comes before any event is described");
    walk->is_over = walk->stream->header_only;
    return walk->is_over ? NULL : walk->stream->deliver(walk->stream->context, &record, 1);
}

/* What a crash leaves at the end of a file that was still being written is often zeroes. */
static struct error *refuse_size(struct walk *walk, uint64_t offset, uint32_t type, ptrdiff_t size)
{
    if (!walk->file->is_unfinished || type || size)
        return perfdata_damage(offset, "a record cannot take %td bytes", size);
    walk->is_over = true;
    return NULL;
}

static bool orders_by_time(const struct walk *walk)
{
    const struct perfdata_file *file = walk->file;
    return !walk->stream->header_only && file->events.count &&
           file->events.items->attr.sample_id_all;
}

/* Takes every whole record in the feed. */
static struct error *scan(struct walk *walk, struct feed *feed)
{
    struct record_block *block = feed->block;
    const struct perfdata_file *file = walk->file;
    bool is_ordered = orders_by_time(walk);
    if (feed->payload_left)
        TRY(pass_payload(walk, feed));
    while (block->size - feed->next >= PERFDATA_RECORD_HEADER_SIZE && !walk->is_over) {
        const uint8_t *start = block->data + feed->next;
        struct perfdata_record record =
            record_at(start, file->swap, record_block_offset(block, start));
        ptrdiff_t size = record.body.end - start;
        if (UNLIKELY(size < PERFDATA_RECORD_HEADER_SIZE))
            return refuse_size(walk, record.offset, record.type, size);
        if (UNLIKELY((size_t)size > block->size - feed->next))
            break;
        feed->next += size;
        if (UNLIKELY(record.type >= RECORD_HEADER_ATTR)) {
            TRY(take_tool_record(walk, feed, record));
            is_ordered = orders_by_time(walk);
            continue;
        }
        uint64_t time = is_ordered ? record_time(file, &record) : 0;
        if (UNLIKELY(!time || time == UINT64_MAX)) {
            TRY(take_untimed_record(walk, record));
            continue;
        }
        record_order_add(&walk->order, block, start, size, time);
        feed->next += record_order_add_following(&walk->order, block->size - feed->next);
    }
    return record_order_limit_memory(&walk->order);
}

/* Among very many runs the search would take longer than the faults that it saves. */
static uint64_t first_waiting(const struct record_order *order, uint64_t end)
{
    uint64_t first =
        order->open.block ? record_block_offset(order->open.block, order->open.next) : end;
    for (size_t i = 0; i < MIN(order->heap.count, MOST_SEARCHED_RUNS); i++)
        first =
            MIN(first, record_block_offset(order->heap.items[i].block, order->heap.items[i].next));
    return first;
}

static struct error *scan_input(struct walk *walk)
{
    struct perfdata_stream *stream = walk->stream;
    TRY(scan(walk, &walk->input));
    stream->whole_until = walk->input.block->offset + walk->input.next;
    if (stream->advance)
        stream->advance(stream->context, stream->whole_until,
                        first_waiting(&walk->order, stream->whole_until));
    return NULL;
}

static struct error *walk_memory(struct walk *walk)
{
    size_t end = MIN(walk->stream->size, walk->file->records_end);
    struct record_block *block = walk->input.block = record_block_create(&walk->order, 0);
    block->data = walk->stream->data;
    block->size = walk->input.next = walk->file->records_start;
    do {
        block->size = MIN(end, block->size + MAPPED_STEP);
        TRY(scan_input(walk));
    } while (block->size < end && !walk->is_over);
    return NULL;
}

static struct error *walk_reads(struct walk *walk)
{
    struct perfdata_stream *stream = walk->stream;
    for (size_t got = 1; got && !walk->is_over;) {
        struct record_block *block = feed_make_room(walk, &walk->input);
        TRY(stream->read(stream->context, block->room + block->size, block->capacity - block->size,
                         &got));
        block->size += got;
        TRY(scan_input(walk));
    }
    return NULL;
}

static bool feed_is_spent(const struct feed *feed)
{
    return !feed->block || (feed->next == feed->block->size && !feed->payload_left);
}

struct error *perfdata_stream_run(struct perfdata_stream *stream, struct perfdata_file *file)
{
    SCOPED(walk_deinit)
    struct walk walk = {
        .stream = stream,
        .file = file,
        .order = {.file = file, .deliver = stream->deliver, .context = stream->context}};
    TRY(walk_memory(&walk));
    if (stream->read)
        TRY(walk_reads(&walk));
    if (stream->header_only)
        return NULL;
    bool may_end_early = file->is_pipe || file->is_cut || file->is_unfinished;
    if (!feed_is_spent(&walk.input) && !may_end_early)
        return perfdata_damage(stream->whole_until, "a record runs past the end of the records");
    stream->ends_early = !feed_is_spent(&walk.input) || !feed_is_spent(&walk.unpacked);
    return record_order_flush(&walk.order);
}
