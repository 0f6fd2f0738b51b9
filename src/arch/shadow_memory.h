/* A private copy of another process's memory, which is fetched as it is used and may be changed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { SHADOW_LINE_SIZE = 512, SHADOW_LINE_COUNT = 1024 };

struct shadow_line {
    uint64_t address;
    bool has_unknown;
    uint8_t bytes[SHADOW_LINE_SIZE];
    bool is_unknown[SHADOW_LINE_SIZE]; /* valid if `has_unknown` */
};

struct shadow_memory {
    pid_t tid;
    uint16_t used;
    uint16_t slots[2 * SHADOW_LINE_COUNT]; /* a hash table of indexes into `lines`, plus one */
    struct shadow_line lines[SHADOW_LINE_COUNT];
};

void shadow_reset(struct shadow_memory *memory, pid_t tid);
/* Both fail where the process has no ordinary memory, and once the copy is full. */
bool shadow_read(struct shadow_memory *memory, void *to, size_t size, uint64_t from);
/* If `from` is NULL the bytes become unknown, and reading them fails. */
bool shadow_write(struct shadow_memory *memory, const void *from, size_t size, uint64_t to);
