#include "symbols/jit/perf_map.h"

#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/containers/hash.h"
#include "base/limits.h"

enum { SIZE_LIMIT = 1 << 30, STEP = 64 << 10 };

static void take_line(const char *line, jit_code_sink *sink, void *context)
{
    char *size, *name;
    struct jit_code code = {.start = strtoull(line, &size, 16)};
    code.size = strtoull(size, &name, 16);
    if (size == line || name == size || !isblank((unsigned char)*name))
        return;
    code.name = name + 1;
    if (*code.name)
        sink(context, &code);
}

static uint64_t hash_of_ending(int fd, uint64_t end)
{
    char bytes[256];
    size_t size = MIN(end, sizeof bytes);
    return pread(fd, bytes, size, end - size) == (ssize_t)size ? hash_bytes(bytes, size) : 0;
}

void perf_map_read(struct perf_map *map, int fd, bool is_growing, jit_code_sink *sink,
                   void *context)
{
    /* The Java machine writes the whole map each time that it is asked for it. */
    if (hash_of_ending(fd, map->bytes_read) != map->ending)
        map->bytes_read = 0;
    SCOPED(buffer_deinit) struct buffer text = {0};
    while (map->bytes_read < SIZE_LIMIT && text.size < LIMIT_NAME_LENGTH) {
        ssize_t got = pread(fd, buffer_reserve(&text, STEP), STEP, map->bytes_read + text.size);
        if (got <= 0)
            break;
        text.size += got;
        size_t taken = 0;
        for (char *end; (end = memchr(text.data + taken, '\n', text.size - taken));) {
            *end = '\0';
            take_line(text.data + taken, sink, context);
            taken = end + 1 - text.data;
        }
        text.size -= taken;
        memmove(text.data, text.data + taken, text.size);
        map->bytes_read += taken;
    }
    map->ending = hash_of_ending(fd, map->bytes_read);
    if (!is_growing)
        take_line(buffer_string(&text), sink, context);
}
