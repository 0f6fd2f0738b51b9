/*
 * What a running process has written to a file, but still holds in the buffer of glibc's stdio.
 * V8 never flushes its jitdump, so its newest code, which is the hottest, can stay there for good.
 */
#pragma once

#include "base/buffer.h"
#include "target/memory.h"

/* The address of the FILE that writes to what `fd` reads, or 0. `list` is that of _IO_list_all. */
uint64_t unflushed_find_stream(const struct target_memory *memory, uint64_t list, int fd);
/* `bytes` must be empty. False if there are none, or if the process was writing just then. */
bool unflushed_read(const struct target_memory *memory, uint64_t stream, int fd, uint64_t *offset,
                    struct buffer *bytes);
