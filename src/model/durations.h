/*
 * The buckets that durations are counted in. A tick is 1/1024 of a microsecond, so that powers of
 * two in microseconds fall on bucket edges. Each octave has 16 equal steps, so the middle of a
 * bucket is within 3.2% of all that it holds.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    TICKS_PER_US = 1024,
    DURATION_STEP_BITS = 4,
    DURATION_STEPS = 1 << DURATION_STEP_BITS,
    DURATION_OCTAVES = 48, /* up to 25 days */
    DURATION_BUCKETS = DURATION_OCTAVES * DURATION_STEPS,
};

#define DURATION_LONGEST (((uint64_t)DURATION_STEPS << (DURATION_OCTAVES - 1)) - 1)

static inline uint64_t ticks_of_ns(uint64_t ns)
{
    return ns + ns * 3 / 125;
}

static inline uint64_t ns_of_ticks(uint64_t ticks)
{
    return ticks - ticks * 3 / 128;
}

/* `ticks` is at most DURATION_LONGEST. */
static inline uint64_t duration_bucket_in_range(uint64_t ticks)
{
    uint64_t shift = (__builtin_clzll(ticks | DURATION_STEPS) ^ 63U) - DURATION_STEP_BITS;
    return shift * DURATION_STEPS + (ticks >> shift);
}

static inline unsigned duration_bucket(uint64_t ticks)
{
    return duration_bucket_in_range(ticks < DURATION_LONGEST ? ticks : DURATION_LONGEST);
}

/* The shortest duration in the bucket. */
static inline uint64_t duration_bucket_start(unsigned bucket)
{
    if (bucket < DURATION_STEPS)
        return bucket;
    return (uint64_t)(DURATION_STEPS + bucket % DURATION_STEPS) << (bucket / DURATION_STEPS - 1);
}
