#include "perfdata/order.h"

#include "base/alloc.h"

#define LIMIT_HELD_BYTES (128U << 20)
#define LIMIT_RUN_COUNT (1U << 20)

struct record_block *record_block_create(struct record_order *order, size_t capacity)
{
    struct record_block *block = xmalloc(sizeof *block + capacity);
    *block = (struct record_block){.data = block->room, .capacity = capacity, .references = 1};
    order->held_bytes += capacity;
    return block;
}

void record_block_release(struct record_order *order, struct record_block *block)
{
    if (!block || --block->references)
        return;
    order->held_bytes -= block->capacity;
    free(block);
}

void record_order_deinit(struct record_order *order)
{
    vec_for_each (run, &order->heap)
        record_block_release(order, run->block);
    record_block_release(order, order->open.block);
    vec_deinit(&order->heap);
}

static bool precedes(const struct record_run *left, const struct record_run *right)
{
    return left->time != right->time ? left->time < right->time : left->sequence < right->sequence;
}

static void close_run(struct record_order *order)
{
    if (!order->open.block)
        return;
    order->newest_time = MAX(order->newest_time, order->open_last_time);
    vec_push(&order->heap, order->open);
    struct record_run *runs = order->heap.items;
    size_t at = order->heap.count - 1;
    for (; at && precedes(&order->open, &runs[(at - 1) / 2]); at = (at - 1) / 2)
        runs[at] = runs[(at - 1) / 2];
    runs[at] = order->open;
    order->open = (struct record_run){0};
}

void record_order_start_run(struct record_order *order, struct record_block *block,
                            const uint8_t *start, uint64_t time)
{
    close_run(order);
    block->references++;
    order->open = (struct record_run){
        .time = time, .sequence = order->run_count++, .next = start, .end = start, .block = block};
}

/* Where every sample has its time, from its start; 0 if that is not so simple. */
static size_t plain_time_at(const struct perfdata_file *file)
{
    int at = file->events.items->sample_time_at;
    return file->swap || file->time_varies || at == NO_FIELD ? 0 : PERFDATA_RECORD_HEADER_SIZE + at;
}

/* The size of a sample that has its time at `time_at` and lies within `room` bytes, or 0. */
static inline size_t peek_sample(const uint8_t *start, size_t room, size_t time_at, uint64_t *time)
{
    struct perf_event_header header;
    if (room < time_at + sizeof *time)
        return 0;
    memcpy(&header, start, sizeof header);
    memcpy(time, start + time_at, sizeof *time);
    bool is_whole = header.size >= time_at + sizeof *time && header.size <= room;
    return header.type == PERF_RECORD_SAMPLE && is_whole ? header.size : 0;
}

size_t record_order_add_following(struct record_order *order, size_t size)
{
    enum { PREFETCH_DISTANCE = 8192 };
    size_t time_at = plain_time_at(order->file);
    const uint8_t *first = order->open.end;
    uint64_t last_time = order->open_last_time;
    size_t taken = 0;
    while (time_at) {
        uint64_t time;
        size_t more = peek_sample(first + taken, size - taken, time_at, &time);
        if (!more || time < last_time || time == UINT64_MAX)
            break;
        /* Each size leads to the next record, so the processor cannot look ahead by itself. */
        __builtin_prefetch((const void *)((uintptr_t)first + taken + PREFETCH_DISTANCE));
        last_time = time;
        taken += more;
    }
    order->open.end += taken;
    order->open_last_time = last_time;
    return taken;
}

/* Lets the first run sink to its place in the heap. */
static inline void sink_first(struct record_order *order)
{
    struct record_run *runs = order->heap.items;
    size_t count = order->heap.count;
    for (size_t at = 0, child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && precedes(&runs[child + 1], &runs[child]);
        if (!precedes(&runs[child], &runs[at]))
            break;
        struct record_run sinking = runs[at];
        runs[at] = runs[child];
        runs[child] = sinking;
    }
}

/* Sizes were checked when the run was made, but a mapped file can be overwritten at any time. */
static inline bool lies_within(const struct perfdata_record *record, const struct record_run *run)
{
    return record->body.end >= record->body.start && record->body.end <= run->end;
}

/*
 * A round is larger than the nearer caches, so the records have left them since they were scanned.
 * This fetches as much as the last record took, short of a stack dump, of which little is read.
 * gcc drops a call to a function that only prefetches, unless it has inlined it first.
 */
static ALWAYS_INLINE void prefetch_ahead(const struct record_run *run, size_t taken)
{
    enum { DISTANCE = 2048, LINE = 64, MOST = 18 * LINE };
    if (run->end - run->next <= DISTANCE)
        return;
    __builtin_prefetch(run->next + DISTANCE);
    if (taken <= LINE)
        return;
    __builtin_prefetch(run->next + DISTANCE - LINE);
    for (size_t back = 2 * LINE; back < taken && taken <= MOST; back += LINE)
        __builtin_prefetch(run->next + DISTANCE - back);
}

static uint64_t next_time(const struct perfdata_file *file, const struct record_run *run)
{
    if ((size_t)(run->end - run->next) < PERFDATA_RECORD_HEADER_SIZE)
        return 0;
    struct perfdata_record record = record_at(run->next, file->swap, 0);
    return lies_within(&record, run) ? record_time(file, &record) : 0;
}

/* The first run stays the first for as long as its records are earlier than this. */
static inline uint64_t time_of_rival(const struct record_order *order)
{
    const struct record_run *runs = order->heap.items;
    size_t count = order->heap.count;
    return count < 2 ? UINT64_MAX : MIN(runs[1].time, runs[MIN(count - 1, 2)].time);
}

/* Takes the first run's plain samples before `until`, and notes the time of what comes next. */
static inline struct perfdata_record *take_stretch(struct record_order *order, size_t time_at,
                                                   uint64_t until, struct perfdata_record *record,
                                                   const struct perfdata_record *end)
{
    struct record_run run = *order->heap.items;
    size_t size = 0;
    uint64_t offset = record_block_offset(run.block, run.next);
    uint64_t moving = run.block->is_unpacked ? 0 : UINT64_MAX;
    while (time_at && (size = peek_sample(run.next, run.end - run.next, time_at, &run.time)) &&
           run.time < until && record < end) {
        /* By field: gcc copies a whole struct with wide loads of narrow stores, which stall. */
        record->type = PERF_RECORD_SAMPLE;
        memcpy(&record->misc, run.next + offsetof(struct perf_event_header, misc),
               sizeof record->misc);
        record->offset = offset;
        offset += size & moving;
        record->body.start = record->body.next = run.next + PERFDATA_RECORD_HEADER_SIZE;
        record->body.swap = record->body.failed = false;
        run.next += size;
        (record++)->body.end = run.next; /* as checked, whatever the file says by now */
        prefetch_ahead(&run, size);
    }
    order->heap.items->next = run.next;
    order->heap.items->time = size ? run.time : next_time(order->file, order->heap.items);
    return record;
}

/* A batch ends with its first run that does, so that the run's block is needed no longer. */
static struct error *deliver_batch(struct record_order *order, uint64_t limit)
{
    struct perfdata_record records[RECORD_BATCH_SIZE];
    struct perfdata_record *next = records;
    const struct perfdata_record *end = records + RECORD_BATCH_SIZE;
    size_t time_at = plain_time_at(order->file);
    struct record_block *spent = NULL;
    struct record_run *run = order->heap.items;
    do {
        *next = record_at(run->next, order->file->swap, record_block_offset(run->block, run->next));
        if (UNLIKELY(!lies_within(next, run)))
            return perfdata_damage(next->offset, "the file changed while it was read");
        run->next = next->body.end;
        prefetch_ahead(run, cursor_left(&next->body));
        next = take_stretch(order, time_at, MIN(limit, time_of_rival(order)), next + 1, end);
        if (UNLIKELY(run->next == run->end)) {
            spent = run->block;
            *run = order->heap.items[--order->heap.count];
        }
        sink_first(order);
    } while (!spent && next < end && run->time <= limit);
    struct error *error = order->deliver(order->context, records, next - records);
    record_block_release(order, spent);
    return error;
}

static struct error *deliver_until(struct record_order *order, uint64_t limit)
{
    close_run(order);
    while (order->heap.count && order->heap.items->time <= limit)
        TRY(deliver_batch(order, limit));
    return NULL;
}

struct error *record_order_end_round(struct record_order *order)
{
    TRY(deliver_until(order, order->safe_time));
    order->safe_time = order->newest_time;
    return NULL;
}

struct error *record_order_limit_memory(struct record_order *order)
{
    while (order->held_bytes > LIMIT_HELD_BYTES || order->heap.count > LIMIT_RUN_COUNT) {
        close_run(order);
        if (!order->heap.count)
            break;
        uint64_t oldest = order->heap.items->time;
        uint64_t newest = MAX(oldest, order->newest_time);
        TRY(deliver_until(order, oldest + (newest - oldest) / 2));
    }
    return NULL;
}

struct error *record_order_flush(struct record_order *order)
{
    return deliver_until(order, UINT64_MAX);
}
