/* Quick hashes for tables in memory. Never stored in a file. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t hash_pair(uint64_t first, uint64_t second)
{
    __uint128_t product =
        (__uint128_t)(first ^ 0x9e3779b97f4a7c15U) * (second ^ 0xd6e8feb86659fd93U);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_u64(uint64_t value)
{
    return hash_pair(value, 0);
}

static inline uint64_t hash_load(const char *bytes, size_t constant_size)
{
    uint64_t word = 0;
    memcpy(&word, bytes, constant_size);
    return word;
}

/* Fewer than 8 bytes, by loads that overlap. A copy of that size would be a call and a stall. */
static inline uint64_t hash_load_short(const char *bytes, size_t size)
{
    if (size >= 4)
        return hash_load(bytes, 4) | hash_load(bytes + size - 4, 4) << 8 * (size - 4);
    if (size >= 2)
        return hash_load(bytes, 2) | hash_load(bytes + size - 2, 2) << 8 * (size - 2);
    return size ? hash_load(bytes, 1) : 0;
}

static inline uint64_t hash_bytes(const void *data, size_t size)
{
    const char *next = data;
    uint64_t hash = size;
    uint64_t words[2];
    for (; size >= sizeof words; size -= sizeof words, next += sizeof words) {
        memcpy(words, next, sizeof words);
        hash = hash_pair(hash ^ words[0], words[1]);
    }
    words[0] = size >= 8 ? hash_load(next, 8) : hash_load_short(next, size);
    words[1] = size >= 8 ? hash_load_short(next + 8, size - 8) : 0;
    return hash_u64(hash_pair(hash ^ words[0], words[1]));
}
