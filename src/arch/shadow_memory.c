#include "arch/shadow_memory.h"

#include <string.h>
#include <sys/uio.h>

#include "base/containers/hash.h"
#include "base/macros.h"

void shadow_reset(struct shadow_memory *memory, pid_t tid)
{
    memory->tid = tid;
    memory->used = 0;
    memset(memory->slots, 0, sizeof memory->slots);
}

/* Unlike /proc/PID/mem, this call refuses a device's memory, where reading can have effects. */
static bool fetch(pid_t tid, struct shadow_line *line)
{
    struct iovec here = {.iov_base = line->bytes, .iov_len = SHADOW_LINE_SIZE};
    struct iovec there = {.iov_base = (void *)line->address, .iov_len = SHADOW_LINE_SIZE};
    return process_vm_readv(tid, &here, 1, &there, 1, 0) == SHADOW_LINE_SIZE;
}

static struct shadow_line *line_at(struct shadow_memory *memory, uint64_t address)
{
    address -= address % SHADOW_LINE_SIZE;
    size_t slot = hash_u64(address) % COUNT_OF(memory->slots);
    for (; memory->slots[slot]; slot = (slot + 1) % COUNT_OF(memory->slots))
        if (memory->lines[memory->slots[slot] - 1].address == address)
            return &memory->lines[memory->slots[slot] - 1];
    if (memory->used == SHADOW_LINE_COUNT)
        return NULL;
    struct shadow_line *line = &memory->lines[memory->used];
    line->address = address;
    line->has_unknown = false;
    if (!fetch(memory->tid, line))
        return NULL;
    memory->slots[slot] = ++memory->used;
    return line;
}

bool shadow_read(struct shadow_memory *memory, void *to, size_t size, uint64_t from)
{
    for (size_t done = 0, part; done < size; done += part) {
        size_t offset = (from + done) % SHADOW_LINE_SIZE;
        part = MIN(size - done, SHADOW_LINE_SIZE - offset);
        const struct shadow_line *line = line_at(memory, from + done);
        if (!line || (line->has_unknown && memchr(line->is_unknown + offset, true, part)))
            return false;
        memmove((uint8_t *)to + done, line->bytes + offset, part);
    }
    return true;
}

bool shadow_write(struct shadow_memory *memory, const void *from, size_t size, uint64_t to)
{
    for (size_t done = 0, part; done < size; done += part) {
        size_t offset = (to + done) % SHADOW_LINE_SIZE;
        part = MIN(size - done, SHADOW_LINE_SIZE - offset);
        struct shadow_line *line = line_at(memory, to + done);
        if (!line)
            return false;
        if (from)
            memmove(line->bytes + offset, (const uint8_t *)from + done, part);
        else if (!line->has_unknown)
            memset(line->is_unknown, false, sizeof line->is_unknown);
        line->has_unknown |= !from;
        if (line->has_unknown)
            memset(line->is_unknown + offset, !from, part);
    }
    return true;
}
