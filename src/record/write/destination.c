#include "record/write/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "object/build_id.h"
#include "perfdata/features.h"
#include "record/write/perf_symbols.h"
#include "sys/users.h"

/* A command that fails sooner than this has failed at once. */
#define TRIAL_NS NS_PER_SECOND

/* A zeroed one stands for no file, or an empty one. */
struct existing_file {
    bool is_recording, is_other_file;
    struct build_id perf_symbols; /* unknown if it has none, or if it outlives the name */
};

static struct build_id find_perf_symbols(int fd, size_t size)
{
    struct build_id id = {0};
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return id;
    struct perfdata_file file;
    error_destroy(perfdata_file_init(&file, data, size));
    struct cursor list = perfdata_feature(&file, FEATURE_BUILD_ID);
    for (struct perfdata_build_id_entry entry; build_ids_next(&list, &entry);)
        if (text_equals(entry.path, PERF_SYMBOLS_NAME))
            id = build_id_of(entry.id, entry.size);
    perfdata_file_deinit(&file);
    munmap(data, size);
    return id;
}

/* `folder` may be AT_FDCWD. A link counts as what it leads to. */
static struct existing_file existing_file_at(int folder, const char *name)
{
    struct stat status, entry;
    if (fstatat(folder, name, &status, 0) != 0 || (S_ISREG(status.st_mode) && !status.st_size))
        return (struct existing_file){0};
    if (!S_ISREG(status.st_mode))
        return (struct existing_file){.is_other_file = true};
    SCOPED_FD int fd = openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    /* What `sudo perf record` leaves is closed to its user, so only the name can tell. */
    if (fd < 0 && errno == EACCES && text_starts_with(text_base_name(name), "perf.data"))
        return (struct existing_file){.is_recording = true};
    uint64_t start[2];
    if (pread(fd, start, sizeof start, 0) != sizeof start ||
        !perfdata_has_magic(start, sizeof start))
        return (struct existing_file){.is_other_file = true};
    struct existing_file found = {.is_recording = true};
    if (fstatat(folder, name, &entry, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(entry.st_mode) &&
        entry.st_nlink == 1)
        found.perf_symbols = find_perf_symbols(fd, status.st_size);
    return found;
}

/* In UTC, so that the names sort by time. */
static char *rotated_path(const char *path)
{
    uint64_t now = clock_ns(CLOCK_REALTIME);
    struct tm parts;
    char stamp[32];
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%S",
             gmtime_r(&(time_t){now / NS_PER_SECOND}, &parts));
    return xasprintf("%s.%s.%06" PRIu64 "Z", path, stamp, now % NS_PER_SECOND / NS_PER_US);
}

/* Looks at the name `path` in `folder`. */
static struct error *inspect_name(int folder, const char *path, struct existing_file *found)
{
    *found = existing_file_at(folder, folder == AT_FDCWD ? path : text_base_name(path));
    if (found->is_other_file)
        return error_new(
            "%s is in the way, and is not a recording; move it, or choose another name with -o",
            path);
    return NULL;
}

/* The file that has the name, and the one that it would push out as NAME.old. */
static struct error *inspect_names(int folder, const char *path, struct existing_file *last,
                                   struct existing_file *oldest)
{
    SCOPED_FREE char *old = xasprintf("%s.old", path);
    TRY(inspect_name(folder, path, last));
    return last->is_recording ? inspect_name(folder, old, oldest) : NULL;
}

struct error *destination_check(const char *path)
{
    struct existing_file last, oldest;
    return inspect_names(AT_FDCWD, path, &last, &oldest);
}

struct error *destination_open(struct destination *destination)
{
    const struct record_output *output = destination->output;
    struct output_file *file = &destination->file;
    if (!output->path)
        return NULL;
    if (record_makes_series(output) && text_equals(output->path, "-"))
        return error_usage("standard output cannot be rotated; name a file with -o");
    SCOPED_FREE char *path = output->segment_ns && !output->stamps_ends ? rotated_path(output->path)
                                                                        : xstrdup(output->path);
    TRY(output_file_open_private(file, path)); /* it holds kernel addresses */
    destination->is_pipe = !file->partial_path;
    if (isatty(file->fd))
        return error_usage(
            "a recording is no text for a terminal; pipe it, or name a file with -o");
    if (destination->is_pipe)
        return output->stamps_ends ? error_usage("%s cannot be rotated; name a file with -o", path)
                                   : NULL;
    if (!destination->keeps_root)
        invoking_user_give_file(file->fd);
    return destination_check(path);
}

static struct error *flush_file(struct output_file *file)
{
    buffer_flush(&file->out);
    if (!file->write_error)
        return NULL;
    struct error *error = error_system(file->write_error, "cannot write %s", file->path);
    if (file->write_error == EPIPE)
        return error_remedy(error, "its reader has ended");
    return error_remedy(error, "%smake room, or use -z or -o",
                        file->partial_path ? "" : "what was written can be read; ");
}

static struct error *put_in_place(struct output_file *file)
{
    int failure = output_file_put_in_place(file);
    if (failure)
        return error_system(failure, "cannot write %s; choose another place with -o", file->path);
    return NULL;
}

static struct error *take_name(struct output_file *file)
{
    /* On a full disk, the last recording must not give way to an empty one. */
    TRY(flush_file(file));
    int folder = file->folder_fd;
    struct existing_file last, oldest = {0};
    TRY(inspect_names(folder, file->path, &last, &oldest));
    SCOPED_FREE char *old = xasprintf("%s.old", file->path);
    if (last.is_recording &&
        renameat(folder, text_base_name(file->path), folder, text_base_name(old)))
        return error_system(errno, "cannot keep %s as %s; choose another name with -o", file->path,
                            old);
    if (!build_id_equals(&oldest.perf_symbols, &last.perf_symbols))
        perf_symbols_remove(&oldest.perf_symbols);
    return put_in_place(file);
}

static struct error *set_aside(struct output_file *file)
{
    TRY(flush_file(file));
    SCOPED_FREE char *wanted = file->path;
    file->path = xasprintf("%s" FAILED_RECORDING_SUFFIX, wanted);
    struct existing_file last;
    TRY(inspect_name(file->folder_fd, file->path, &last));
    TRY(put_in_place(file));
    perf_symbols_remove(&last.perf_symbols);
    return NULL;
}

struct error *destination_publish(struct destination *destination)
{
    struct output_file *file = &destination->file;
    if (!file->partial_path)
        return NULL;
    if (!destination->command->pid ||
        !existing_file_at(file->folder_fd, text_base_name(file->path)).is_recording)
        return take_name(file);
    destination->publish_at = monotonic_ns() + TRIAL_NS;
    return NULL;
}

struct error *destination_flush(struct destination *destination)
{
    if (!destination->publish_at || monotonic_ns() < destination->publish_at)
        return flush_file(&destination->file);
    destination->publish_at = 0;
    return take_name(&destination->file);
}

/* perf's name: the local time to a hundredth of a second, or the next one that is free. */
static struct error *add_stamp(struct output_file *file)
{
    for (uint64_t hundredths = clock_ns(CLOCK_REALTIME) / (10 * NS_PER_MS);; hundredths++) {
        struct tm parts;
        char stamp[32];
        strftime(stamp, sizeof stamp, "%Y%m%d%H%M%S",
                 localtime_r(&(time_t){hundredths / 100}, &parts));
        SCOPED_FREE char *path = xasprintf("%s.%s%02" PRIu64, file->path, stamp, hundredths % 100);
        struct stat status;
        if (fstatat(file->folder_fd, text_base_name(path), &status, AT_SYMLINK_NOFOLLOW) == 0)
            continue;
        if (renameat(file->folder_fd, text_base_name(file->path), file->folder_fd,
                     text_base_name(path)) != 0)
            return error_system(errno, "cannot write %s; choose another place with -o", path);
        free(file->path);
        file->path = xstrdup(path);
        return NULL;
    }
}

static void keep_newest(struct destination *destination)
{
    vec_push(&destination->finished, xstrdup(text_base_name(destination->file.path)));
    if (destination->finished.count <= destination->output->keep)
        return;
    int folder = destination->file.folder_fd;
    char **names = destination->finished.items;
    struct existing_file oldest = existing_file_at(folder, *names);
    if (oldest.is_recording && unlinkat(folder, *names, 0) == 0)
        perf_symbols_remove(&oldest.perf_symbols);
    free(*names);
    memmove(names, names + 1, --destination->finished.count * sizeof *names);
}

static struct error *close_file(struct destination *destination,
                                const struct segment_writer *writer)
{
    struct output_file *file = &destination->file;
    const struct perfdata_file_header *header = &writer->file.header;
    if (!destination->output->no_perf_symbols) {
        struct error *error = perf_symbols_install(&writer->perf_symbols);
        if (error)
            observer_note(destination->observer, "%s", error->message);
        error_destroy(error);
    }
    TRY(flush_file(file));
    if (!destination->is_pipe && pwrite(file->fd, header, sizeof *header, 0) < 0)
        file->write_error = errno;
    destination->is_set_aside =
        destination->publish_at && destination->command->ended && destination->command->status;
    if (destination->publish_at)
        TRY(destination->is_set_aside ? set_aside(file) : take_name(file));
    destination->publish_at = 0;
    TRY(output_file_commit(file));
    if (destination->output->stamps_ends && !destination->is_set_aside)
        TRY(add_stamp(file));
    if (destination->output->keep)
        keep_newest(destination);
    return NULL;
}

struct error *destination_close(struct destination *destination,
                                const struct segment_writer *writer, struct segment segment)
{
    const struct record_output *output = destination->output;
    struct error *error;
    if (output->path) {
        error = close_file(destination, writer);
    } else {
        struct buffer *whole = &destination->file.out;
        memcpy(whole->data, &writer->file.header, sizeof writer->file.header);
        segment.data = whole->data;
        segment.size = whole->size;
        error = output->take_segment(output->context, &segment);
    }
    output_file_deinit(&destination->file);
    return error;
}

void destination_deinit(struct destination *destination)
{
    output_file_deinit(&destination->file);
    name_list_deinit(&destination->finished);
}
