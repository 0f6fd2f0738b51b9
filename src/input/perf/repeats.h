/*
 * Most samples repeat an earlier one: the same addresses under the same mappings. This table finds
 * that one's stack in a single look-up, and can sum the repeats up. It is bounded, and starts
 * afresh when it is full.
 */
#pragma once

#include "input/perf/fingerprint.h"
#include "model/sample.h"

struct repeat {
    frame_id leaf;
    stack_id stack;
    uint32_t count;
    uint32_t event : 31, is_from_chain : 1;
    uint64_t period; /* with `count`, what has been summed up and not yet handed on */
    uint64_t time;   /* of the latest sample */
    int32_t pid, tid, cpu;
    string_id comm;
};

#define REPEAT_COUNT_LIMIT UINT32_MAX

static inline void repeat_count(struct repeat *repeat, uint64_t period, uint64_t time)
{
    repeat->count++;
    repeat->period += period;
    repeat->time = time;
}

/* 96 bits of a fingerprint, so that four slots share a cache line. */
struct repeat_slot {
    uint64_t first;
    uint32_t second;
    uint32_t repeat_plus_one;
};

/* Set the sink, zero the rest, and call repeats_init. */
struct repeats {
    const struct sample_sink *sink;
    struct repeat_slot *slots;
    void *memory;
    size_t mask, used;
    VEC(struct repeat) all;
    u32_vec last_plus_one; /* by stack: the last repeat that others may share */
};

void repeats_init(struct repeats *repeats);
void repeats_deinit(struct repeats *repeats);
/*
 * Remembers a sample that has been handed on. With `may_share`, its repeats may be summed up with
 * those of other addresses that have the same stack.
 */
struct error *repeats_add(struct repeats *repeats, struct fingerprint print,
                          const struct sample *sample, bool is_from_chain, bool may_share)
    MUST_CHECK;
/* Hands on every sum. */
struct error *repeats_flush(struct repeats *repeats) MUST_CHECK;
/* The same, and then starts afresh. */
struct error *repeats_clear(struct repeats *repeats) MUST_CHECK;

static ALWAYS_INLINE void repeats_prefetch(const struct repeats *repeats, struct fingerprint print)
{
    __builtin_prefetch(&repeats->slots[print.first & repeats->mask]);
}

static inline struct repeat *repeats_find(const struct repeats *repeats, struct fingerprint print)
{
    for (size_t at = print.first;; at++) {
        const struct repeat_slot *slot = &repeats->slots[at & repeats->mask];
        if (UNLIKELY(!slot->repeat_plus_one))
            return NULL;
        if (LIKELY(slot->first == print.first && slot->second == print.second >> 32))
            return &repeats->all.items[slot->repeat_plus_one - 1];
    }
}
