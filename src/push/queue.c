/* A parcel is a file, NUMBER-TIME-SAMPLES.parcel, that gets its name once it is whole. */
#include "push/queue.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fs/file.h"
#include "base/text.h"
#include "push/limits.h"
#include "push/queue_folder.h"
#include "sys/folder.h"

#define PARTIAL_NAME "parcel.partial"

enum { NAME_SIZE = 80, LARGEST_PARCEL = 4 * SERVER_BURST_SIZE };

struct entry {
    uint64_t number, time, samples, size;
};

struct queue {
    struct queue_folder folder;
    const struct observer *observer;
    uint64_t capacity;
    uint64_t last_number; /* the adding thread's alone */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    VEC(struct entry) entries;
    uint64_t size;
    struct queue_state state;
    bool first_is_held, is_closed;
};

static const char *name_of(const struct entry *entry, char name[NAME_SIZE])
{
    snprintf(name, NAME_SIZE, "%020" PRIu64 "-%" PRIu64 "-%" PRIu64 ".parcel", entry->number,
             entry->time, entry->samples);
    return name;
}

static void list_entry(struct queue *queue, struct entry entry)
{
    vec_push(&queue->entries, entry);
    queue->size += entry.size;
    queue->state.waiting += entry.samples;
}

static void remove_entry(struct queue *queue, size_t at)
{
    struct entry *entry = &queue->entries.items[at];
    char name[NAME_SIZE];
    unlinkat(queue->folder.fd, name_of(entry, name), 0);
    queue->size -= entry->size;
    queue->state.waiting -= entry->samples;
    memmove(entry, entry + 1, (--queue->entries.count - at) * sizeof *entry);
}

static void take_stock(struct queue *queue)
{
    SCOPED(name_list_deinit) name_list names = {0};
    folder_list(queue->folder.fd, ".", "*.parcel", &names);
    vec_for_each (name, &names) {
        struct entry entry = {0};
        struct stat status;
        char expected[NAME_SIZE];
        sscanf(*name, "%" SCNu64 "-%" SCNu64 "-%" SCNu64, &entry.number, &entry.time,
               &entry.samples);
        if (!text_equals(*name, name_of(&entry, expected)) ||
            fstatat(queue->folder.fd, *name, &status, AT_SYMLINK_NOFOLLOW) ||
            !S_ISREG(status.st_mode))
            continue;
        entry.size = status.st_size;
        queue->last_number = MAX(queue->last_number, entry.number);
        list_entry(queue, entry);
    }
    queue->state.inherited = queue->state.waiting;
}

struct error *queue_create(const struct queue_options *options, const struct observer *observer,
                           struct queue **created)
{
    struct queue *queue = *created = xmalloc(sizeof *queue);
    *queue = (struct queue){.observer = observer,
                            .capacity = options->capacity,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .changed = PTHREAD_COND_INITIALIZER};
    TRY(queue_folder_open(&queue->folder, options));
    queue->state.folder = queue->folder.path;
    queue->state.slot = queue->folder.slot;
    take_stock(queue);
    return NULL;
}

void queue_destroy(struct queue *queue)
{
    if (!queue)
        return;
    queue_folder_deinit(&queue->folder);
    vec_deinit(&queue->entries);
    free(queue);
}

/* Returns 0 or an errno. */
static int store(const struct queue *queue, const struct entry *entry, const struct buffer *body)
{
    int folder = queue->folder.fd;
    char name[NAME_SIZE];
    unlinkat(folder, PARTIAL_NAME, 0);
    SCOPED_FD int fd = openat(folder, PARTIAL_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int failure = fd < 0 ? errno : write_all(fd, body->data, body->size);
    if (!failure && (fdatasync(fd) || renameat(folder, PARTIAL_NAME, folder, name_of(entry, name))))
        failure = errno;
    if (failure)
        unlinkat(folder, PARTIAL_NAME, 0);
    return failure;
}

/* False if the parcel does not fit even then. */
static bool make_room(struct queue *queue, const struct entry *entry)
{
    pthread_mutex_lock(&queue->lock);
    size_t oldest = queue->first_is_held;
    bool fits = entry->size + (oldest ? queue->entries.items[0].size : 0) <= queue->capacity;
    uint64_t dropped = fits ? 0 : entry->samples;
    while (fits && queue->size + entry->size > queue->capacity) {
        dropped += queue->entries.items[oldest].samples;
        remove_entry(queue, oldest);
    }
    queue->state.dropped += dropped;
    pthread_mutex_unlock(&queue->lock);
    if (dropped)
        observer_note(queue->observer,
                      "dropped %" PRIu64 " samples, as the queue is at its cap of %" PRIu64
                      " bytes; raise --queue-size",
                      dropped, queue->capacity);
    return fits;
}

void queue_add(struct queue *queue, const struct parcel *parcel)
{
    struct entry entry = {.number = ++queue->last_number,
                          .time = parcel->time,
                          .samples = parcel->samples,
                          .size = parcel->body.size};
    if (!make_room(queue, &entry))
        return;
    int failure = store(queue, &entry, &parcel->body);
    pthread_mutex_lock(&queue->lock);
    if (failure)
        queue->state.dropped += entry.samples;
    else
        list_entry(queue, entry);
    pthread_cond_signal(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    if (failure)
        observer_note(queue->observer,
                      "dropped %" PRIu64 " samples, as %s cannot be written: %s; make room, or "
                      "choose another --queue",
                      entry.samples, queue->folder.path, strerror(failure));
}

void queue_close(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->is_closed = true;
    pthread_cond_signal(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
}

/* Returns 0 or an errno. */
static int load(const struct queue *queue, const struct entry *entry, struct parcel *parcel)
{
    char name[NAME_SIZE];
    parcel->body.size = 0;
    parcel->samples = entry->samples;
    parcel->time = entry->time;
    SCOPED_FD int fd = openat(queue->folder.fd, name_of(entry, name),
                              O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 ? errno : read_all(fd, LARGEST_PARCEL, &parcel->body);
}

bool queue_hold(struct queue *queue, struct parcel *parcel)
{
    pthread_mutex_lock(&queue->lock);
    while (!queue->first_is_held && (queue->entries.count || !queue->is_closed)) {
        if (!queue->entries.count) {
            pthread_cond_wait(&queue->changed, &queue->lock);
            continue;
        }
        int failure = load(queue, &queue->entries.items[0], parcel);
        queue->first_is_held = !failure;
        if (!failure)
            break;
        observer_note(queue->observer,
                      "dropped %" PRIu64 " samples, as a file in %s is unreadable: %s",
                      parcel->samples, queue->folder.path, strerror(failure));
        queue->state.dropped += parcel->samples;
        remove_entry(queue, 0);
    }
    bool holds = queue->first_is_held;
    pthread_mutex_unlock(&queue->lock);
    return holds;
}

void queue_release(struct queue *queue, bool is_done)
{
    pthread_mutex_lock(&queue->lock);
    queue->first_is_held = false;
    if (is_done)
        remove_entry(queue, 0);
    pthread_mutex_unlock(&queue->lock);
}

struct queue_state queue_state_of(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    struct queue_state state = queue->state;
    pthread_mutex_unlock(&queue->lock);
    return state;
}
