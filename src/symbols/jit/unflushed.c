#include "symbols/jit/unflushed.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/fs/file.h"

enum { MOST_STREAMS = 1024, LARGEST_BUFFER = 4 << 20 };

/* The start of a FILE in a 64-bit process, which glibc's ABI fixes. */
struct stream {
    uint64_t flags, for_reading[3];
    uint64_t write_base, write_next;
    uint64_t other_pointers[7];
    uint64_t chain;
    int32_t fd, more_flags;
};

uint64_t unflushed_find_stream(const struct target_memory *memory, uint64_t list, int fd)
{
    struct stat wanted, status;
    struct stream stream;
    uint64_t address = fstat(fd, &wanted) == 0 ? memory_number(memory, list, sizeof address) : 0;
    for (unsigned i = 0; i < MOST_STREAMS && memory_read(memory, &stream, sizeof stream, address);
         i++, address = stream.chain) {
        SCOPED_FREE char *link = xasprintf("/proc/%d/fd/%d", memory->pid, stream.fd);
        if (stat(link, &status) == 0 && is_same_file(&status, &wanted))
            return address;
    }
    return 0;
}

/* A flush empties the buffer a moment after the file has grown. */
static bool is_written_already(int fd, uint64_t file_size, const struct buffer *bytes)
{
    SCOPED_FREE char *ending = xmalloc(bytes->size);
    return file_size >= bytes->size &&
           pread(fd, ending, bytes->size, file_size - bytes->size) == (ssize_t)bytes->size &&
           memcmp(ending, bytes->data, bytes->size) == 0;
}

bool unflushed_read(const struct target_memory *memory, uint64_t stream, int fd, uint64_t *offset,
                    struct buffer *bytes)
{
    struct stat file_before, file_after;
    struct stream before, after;
    if (fstat(fd, &file_before) != 0 || !memory_read(memory, &before, sizeof before, stream))
        return false;
    uint64_t size = before.write_next - before.write_base;
    if (!size || size > LARGEST_BUFFER ||
        !memory_read(memory, buffer_reserve(bytes, size), size, before.write_base))
        return false;
    bytes->size = size;
    *offset = file_before.st_size;
    return memory_read(memory, &after, sizeof after, stream) &&
           memcmp(&before, &after, sizeof before) == 0 && fstat(fd, &file_after) == 0 &&
           file_after.st_size == file_before.st_size && !is_written_already(fd, *offset, bytes);
}
