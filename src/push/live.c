/*
 * Three threads, so that neither the disk nor the server can hold up sampling:
 *
 *     recorder --segments, in memory--> packer --parcels, on disk--> sender
 */
#include <inttypes.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/utsname.h>

#include "base/alloc.h"
#include "base/background.h"
#include "push/packing.h"
#include "push/push.h"
#include "record/recorder.h"

/* Of segments that wait for the packer. One alone may be larger. */
enum { BACKLOG_LIMIT = 64 << 20 };

struct held_segment {
    struct held_segment *next;
    struct segment segment;
    struct containers containers;
    char data[] __attribute__((aligned(8)));
};

struct live {
    const struct push *push;
    struct queue *queue;
    struct utsname machine;
    bool has_memory;

    /* The recording thread's. */
    struct containers containers;
    uint64_t taken, overflowed;
    /* The packer's. */
    uint64_t idle, blocks, unreadable, first_free_ns;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct held_segment *first, **end;
    size_t backlog;
    bool is_over;
};

static void note_process(void *context, int32_t pid)
{
    containers_note(&((struct live *)context)->containers, pid);
}

static struct error *take_segment(void *context, const struct segment *segment)
{
    struct live *live = context;
    live->taken += segment->samples;
    struct held_segment *held = xmalloc(sizeof *held + segment->size);
    *held = (struct held_segment){.segment = *segment, .containers = live->containers};
    held->segment.data = memcpy(held->data, segment->data, segment->size);
    live->containers = (struct containers){0};
    pthread_mutex_lock(&live->lock);
    bool fits = !live->first || live->backlog + segment->size <= BACKLOG_LIMIT;
    if (fits) {
        *live->end = held;
        live->end = &held->next;
        live->backlog += segment->size;
        pthread_cond_signal(&live->changed);
    }
    pthread_mutex_unlock(&live->lock);
    if (fits)
        return NULL;
    observer_note(live->push->observer,
                  "dropped %" PRIu64 " samples, which came faster than they could be queued; "
                  "lower -F, or put --queue on a faster disk",
                  segment->samples);
    live->overflowed += segment->samples;
    containers_deinit(&held->containers);
    free(held);
    return NULL;
}

/* NULL once the recording is over and all are taken. */
static struct held_segment *next_segment(struct live *live)
{
    pthread_mutex_lock(&live->lock);
    while (!live->first && !live->is_over)
        pthread_cond_wait(&live->changed, &live->lock);
    struct held_segment *held = live->first;
    if (held) {
        live->first = held->next;
        live->end = live->first ? live->end : &live->first;
        live->backlog -= held->segment.size;
    }
    pthread_mutex_unlock(&live->lock);
    return held;
}

static bool enqueue(void *queue, const struct parcel *parcel)
{
    queue_add(queue, parcel);
    return true;
}

static struct error *pack_segment(struct live *live, struct held_segment *held)
{
    const struct segment *segment = &held->segment;
    SCOPED(source_deinit) struct source source = {0};
    SCOPED(series_table_deinit)
    struct series_table table = {.frames = live->push->frames,
                                 .containers = &held->containers,
                                 .labels = live->push->labels};
    TRY(source_over(&source, "the last interval", segment->data, segment->size));
    TRY(series_table_load(&table, &source, &(struct input_options){.only_embedded_names = true}));
    if (table.catalog.lost_samples)
        observer_note(live->push->observer, "the kernel lost %" PRIu64 " samples; raise -m",
                      table.catalog.lost_samples);
    live->blocks += table.memory_samples;
    live->idle += table.idle_samples;
    live->first_free_ns = pack_series(&(struct packing){.table = &table,
                                                        .host = live->machine.nodename,
                                                        .slot = queue_state_of(live->queue).slot,
                                                        .start_ns = segment->start_ns,
                                                        .end_ns = segment->end_ns,
                                                        .first_free_ns = live->first_free_ns,
                                                        .take_parcel = enqueue,
                                                        .context = live->queue});
    return NULL;
}

static void *run_packer(void *context)
{
    struct live *live = context;
    for (struct held_segment *held; (held = next_segment(live));) {
        struct error *error =
            held->segment.samples || live->has_memory ? pack_segment(live, held) : NULL;
        if (error) {
            observer_note(live->push->observer, "dropped %" PRIu64 " samples: %s",
                          held->segment.samples, error->message);
            live->unreadable += held->segment.samples;
        }
        error_destroy(error);
        containers_deinit(&held->containers);
        free(held);
        malloc_trim(0); /* or one busy interval would set the size for good */
    }
    return NULL;
}

static void *run_sender(void *context)
{
    struct live *live = context;
    struct sender *sender = live->push->sender;
    SCOPED(parcel_deinit) struct parcel parcel = {0};
    while (queue_hold(live->queue, &parcel)) {
        enum delivery delivery = sender_try(sender, &parcel);
        queue_release(live->queue, delivery != TRY_AGAIN);
        if (delivery == TRY_AGAIN && !sender_wait(sender))
            break;
    }
    return NULL;
}

/* Signals stay with the recording thread, and a closed connection raises no SIGPIPE. */
static struct error *start_thread(struct background *thread, void *(*run)(void *),
                                  struct live *live)
{
    return background_start(thread, run, live)
               ? NULL
               : error_new("cannot start a thread; raise ulimit -u and -v");
}

static struct error *record_and_pack(struct live *live, struct recorder *recorder)
{
    struct background packer;
    TRY(start_thread(&packer, run_packer, live));
    struct error *error = recorder_run(recorder);
    pthread_mutex_lock(&live->lock);
    live->is_over = true;
    pthread_cond_signal(&live->changed);
    pthread_mutex_unlock(&live->lock);
    background_wait(&packer);
    containers_deinit(&live->containers);
    return error;
}

struct error *push_live(const struct push *push, const struct record_options *options,
                        struct queue *queue, struct push_summary *summary)
{
    struct live live = {.push = push,
                        .queue = queue,
                        .has_memory = options->memory,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .changed = PTHREAD_COND_INITIALIZER,
                        .end = &live.first};
    uname(&live.machine);
    push->sender->remedy_for_age = "raise its validation.reject-older-than to outlast outages";
    struct record_output output = {.take_segment = take_segment,
                                   .process_sampled = note_process,
                                   .context = &live,
                                   .segment_ns = push->interval_ns,
                                   .no_perf_symbols = true};
    /* The command is forked here, while there is one thread. */
    SCOPED(recorder_scoped) struct recorder *recorder = NULL;
    TRY(recorder_create(options, &output, &recorder));
    struct background sender;
    TRY(start_thread(&sender, run_sender, &live));
    struct error *error = record_and_pack(&live, recorder);
    queue_close(queue);
    sender_hurry(push->sender);
    background_wait(&sender);
    struct queue_state state = queue_state_of(queue);
    *summary = (struct push_summary){
        .taken = live.taken + live.blocks,
        .idle = live.idle,
        .dropped = state.dropped + live.overflowed + live.unreadable,
        .unsent = state.waiting,
        .lost = recorder_summary(recorder)->lost,
        .status = recorder_summary(recorder)->status,
    };
    return error;
}
