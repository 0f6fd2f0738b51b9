#include "agent/common/channel/kept_mappings.h"

#include <sys/stat.h>

#include "agent/common/process.h"
#include "base/macros.h"

/* Enough for some 300 libraries. Each copy follows its size, and is padded to whole words. */
static uint64_t words[16 << 10];

static size_t words_for(size_t size)
{
    return 1 + ROUND_UP(size, sizeof *words) / sizeof *words;
}

void mapping_identify_file(struct mapping_message *mapping)
{
    struct stat status = {0};
    KERNEL(SYS_newfstatat, -1, mapping->path, &status);
    mapping->device = status.st_dev;
    mapping->inode = status.st_ino;
}

uint32_t kept_mappings_put(uint32_t offset, const struct mapping_message *mapping, size_t size)
{
    if (offset + words_for(size) > COUNT_OF(words))
        return NOT_KEPT;
    words[offset] = size;
    machine_copy(&words[offset + 1], (uint64_t)mapping, size);
    return offset + words_for(size);
}

static bool send_copy(struct channel_writer *writer, const void *copy, size_t size)
{
    struct mapping_message *mapping = writer_reserve(writer, size);
    if (!mapping)
        return false;
    machine_copy(mapping, (uint64_t)copy, size);
    uint64_t device = mapping->device;
    uint64_t inode = mapping->inode;
    mapping_identify_file(mapping);
    if (mapping->device != device || mapping->inode != inode)
        return false;
    writer_add(writer, MESSAGE_MAPPING, size);
    return true;
}

bool kept_mappings_send(struct channel_writer *writer, uint32_t offset, uint32_t end)
{
    if (end == NOT_KEPT)
        return false;
    for (; offset < end; offset += words_for(words[offset]))
        if (!send_copy(writer, &words[offset + 1], words[offset]))
            return false;
    return true;
}
