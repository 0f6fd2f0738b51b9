#include "input/source.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/fs/file.h"
#include "base/limits.h"
#include "base/text.h"
#include "object/guarded_mapping.h"

enum { READ_SIZE = 1 << 18, MAGIC_SIZE = 16 };

/* A buffer that reached the limit itself would double once more. */
static bool is_full(const struct buffer *held)
{
    return held->size >= LIMIT_HELD_INPUT - 2 * READ_SIZE;
}

static struct error *read_more(struct source *source)
{
    if (source->complete)
        return NULL;
    if (is_full(&source->held))
        return error_new("%s brings more than %u GiB; save it as a file first", source->name,
                         LIMIT_HELD_INPUT >> 30);
    char *room = buffer_reserve(&source->held, READ_SIZE);
    ssize_t got = TEMP_FAILURE_RETRY(read(source->fd, room, READ_SIZE));
    source->data = (const uint8_t *)source->held.data;
    if (got < 0)
        return error_system(errno, "cannot read %s", source->name);
    source->held.size += got;
    source->size += got;
    source->complete = got == 0;
    return NULL;
}

struct error *source_read_all(struct source *source)
{
    while (!source->complete)
        TRY(read_more(source));
    return NULL;
}

static void replace_content(struct source *source, struct buffer content)
{
    struct source replaced = {.name = source->name,
                              .data = (const uint8_t *)content.data,
                              .size = content.size,
                              .complete = true,
                              .was_cut = source->was_cut,
                              .fd = -1,
                              .owner = source->owner,
                              .held = content};
    source_deinit(source);
    *source = replaced;
}

static bool is_gzip(const uint8_t *data, size_t size)
{
    return size >= 3 && data[0] == 0x1f && data[1] == 0x8b && data[2] == Z_DEFLATED;
}

static struct error *inflate_members(struct source *source, z_stream *stream, struct buffer *out)
{
    const uint8_t *end = source->data + source->size;
    stream->next_in = source->data;
    while (!is_full(out)) {
        stream->avail_in = MIN(end - stream->next_in, READ_SIZE);
        stream->next_out = (uint8_t *)buffer_reserve(out, READ_SIZE);
        stream->avail_out = READ_SIZE;
        int status = inflate(stream, Z_NO_FLUSH);
        out->size += READ_SIZE - stream->avail_out;
        if (status == Z_STREAM_END && is_gzip(stream->next_in, end - stream->next_in)) {
            inflateReset(stream);
        } else if (status == Z_STREAM_END || status == Z_BUF_ERROR) {
            source->was_cut = status == Z_BUF_ERROR;
            return NULL;
        } else if (status != Z_OK) {
            return error_new("%s: the gzip data is damaged near offset %td; get a fresh copy",
                             source->name, stream->next_in - source->data);
        }
    }
    return error_new("%s unpacks to more than %u GiB; unpack it with gunzip first", source->name,
                     LIMIT_HELD_INPUT >> 30);
}

static struct error *undo_gzip(struct source *source)
{
    if (!is_gzip(source->data, source->size))
        return NULL;
    TRY(source_read_all(source));
    z_stream stream = {0};
    if (inflateInit2(&stream, 16 + MAX_WBITS) != Z_OK)
        return error_system(ENOMEM, "cannot unpack %s", source->name);
    struct buffer out = {0};
    struct error *error = inflate_members(source, &stream, &out);
    inflateEnd(&stream);
    replace_content(source, out);
    return error;
}

static struct error *convert_to_utf8(struct source *source, const char *encoding)
{
    if (source->size > LIMIT_HELD_INPUT / 2)
        return error_new("%s is too large to read as %s; save it as UTF-8", source->name, encoding);
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return error_system(errno, "cannot read %s as %s; save it as UTF-8", source->name,
                            encoding);
    struct buffer text = {0};
    char *in = (char *)source->data;
    size_t left = source->size;
    size_t room = source->size / 2 * 3; /* two bytes of UTF-16 become three at most */
    char *out = buffer_reserve(&text, room);
    struct error *error = NULL;
    if (iconv(converter, &in, &left, &out, &room) == (size_t)-1)
        error = error_new("%s is marked as %s, but is not that at offset %zu; get a fresh copy",
                          source->name, encoding, source->mark_size + source->size - left);
    iconv_close(converter);
    text.size = out - text.data;
    replace_content(source, text);
    return error;
}

/* A byte-order mark names the encoding. Other text stays as it is, since names may be any bytes. */
static struct error *decode_text(struct source *source)
{
    static const struct {
        const char *bytes;
        size_t size;
        const char *encoding;
    } marks[] = {
        {.bytes = "\xef\xbb\xbf", .size = 3},
        {.bytes = "\xff\xfe\0\0", .size = 4, .encoding = "UTF-32LE"},
        {.bytes = "\0\0\xfe\xff", .size = 4, .encoding = "UTF-32BE"},
        {.bytes = "\xff\xfe", .size = 2, .encoding = "UTF-16LE"},
        {.bytes = "\xfe\xff", .size = 2, .encoding = "UTF-16BE"},
    };
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        if (source->size < marks[i].size ||
            memcmp(source->data, marks[i].bytes, marks[i].size) != 0)
            continue;
        TRY(source_read_all(source));
        source->mark_size = marks[i].size;
        source->data += source->mark_size;
        source->size -= source->mark_size;
        return marks[i].encoding ? convert_to_utf8(source, marks[i].encoding) : NULL;
    }
    return NULL;
}

static struct error *open_failure(const char *path)
{
    int number = errno;
    return error_remedy(error_system(number, "cannot open %s", path),
                        number == ENOENT ? "check the name, or record first: corecut record -- CMD"
                        : number == EACCES ? "run as the file's owner"
                                           : "name another file");
}

struct error *source_open(struct source *source, const char *path)
{
    bool is_stdin = text_equals(path, "-");
    *source = (struct source){.name = is_stdin ? "standard input" : path, .fd = -1};
    struct stat status;
    if (!is_stdin)
        TRY(error_remedy(inspect_path(path, &status),
                         "if you trust it, give it as standard input"));
    source->fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                          : open_inspected(path, &status, O_RDONLY);
    if (source->fd < 0 || fstat(source->fd, &status) != 0)
        return open_failure(source->name);
    source->owner = is_stdin ? 0 : status.st_uid;
    if (S_ISDIR(status.st_mode))
        return error_new("%s is a directory; name a recording in it", source->name);
    if (S_ISCHR(status.st_mode) && !is_stdin)
        return error_new("%s is a device; name a recording", source->name);
    if (S_ISREG(status.st_mode) && status.st_size > 0 && lseek(source->fd, 0, SEEK_CUR) == 0) {
        void *data = guarded_map(source->fd, status.st_size, false);
        source->mapped = source->complete = data != NULL;
        if (source->mapped) {
            source->data = data;
            source->size = status.st_size;
        }
    }
    while (!source->complete && source->size < MAGIC_SIZE)
        TRY(read_more(source));
    TRY(undo_gzip(source));
    return decode_text(source);
}

struct error *source_over(struct source *source, const char *name, const void *data, size_t size)
{
    *source = (struct source){.name = name, .data = data, .size = size, .complete = true, .fd = -1};
    TRY(undo_gzip(source));
    return decode_text(source);
}

void source_deinit(struct source *source)
{
    if (source->mapped)
        guarded_unmap(source->data - source->mark_size, source->size + source->mark_size);
    if (source->name && source->fd >= 0)
        close(source->fd);
    buffer_deinit(&source->held);
    *source = (struct source){0};
}

void source_release_pages(const struct source *source)
{
    if (source->mapped)
        madvise((void *)source->data, source->size, MADV_DONTNEED);
}
