/* How long the calls of each Python function took. A zeroed table is empty. */
#pragma once

#include "base/intern.h"
#include "model/durations.h"

enum scope { EXCLUSIVE, INCLUSIVE, SCOPE_COUNT };

/* In ticks. */
struct distribution {
    uint64_t calls, total, longest;
    u64_vec buckets; /* up to the last that is in use */
};

struct timed_function {
    string_id file, name;
    uint32_t line;
    uint64_t unfinished; /* how many of the calls had not returned */
    bool is_incomplete;  /* the table had no room for some of its calls */
    struct distribution scopes[SCOPE_COUNT];
};

struct call_times {
    struct string_table strings;
    VEC(struct timed_function) functions;
    bool is_wall_time;
    uint64_t calls_left_out;
};

void call_times_deinit(struct call_times *times);
/* Puts the functions in falling order of total time. */
void call_times_sort(struct call_times *times, enum scope scope);

/* Counts the calls, but leaves `total` and `longest` to the caller. */
void distribution_add(struct distribution *distribution, unsigned bucket, uint64_t calls);
/* The duration that `percent` of the calls did not exceed, in ns. */
uint64_t distribution_percentile(const struct distribution *distribution, unsigned percent);

/* Bucket 0 is below 1 us, and bucket N starts at 2^(N-1) us. */
enum { COARSE_BUCKETS = DURATION_OCTAVES - 6 };
void distribution_coarsen(const struct distribution *distribution, uint64_t calls[COARSE_BUCKETS]);

static inline uint64_t coarse_bucket_us(unsigned bucket)
{
    return (UINT64_C(1) << bucket) / 2;
}
