#include "pgo/source_profile.h"

static void list_counts(const struct source_profile *profile, struct index_range functions,
                        u64_vec *counts)
{
    for (uint32_t i = 0; i < functions.count; i++) {
        const struct sampled_function *function = source_profile_function(profile, functions, i);
        for (uint32_t k = 0; k < function->lines.count; k++)
            vec_push(counts, source_profile_line(profile, function->lines, k)->count);
        list_counts(profile, function->inlined, counts);
    }
}

struct count_summary source_profile_summarize(const struct source_profile *profile)
{
    static const uint32_t shares[] = {10000,  100000, 200000, 300000, 400000, 500000,
                                      600000, 700000, 800000, 900000, 950000, 990000,
                                      999000, 999900, 999990, 999999};
    SCOPED(vec_deinit) u64_vec counts = {0};
    list_counts(profile, profile->top, &counts);
    vec_sort(&counts, compare_u64);
    struct count_summary summary = {.lines = counts.count};
    vec_for_each (count, &counts) {
        summary.total += *count;
        summary.highest = *count;
    }
    for (uint32_t i = 0; i < profile->top.count; i++)
        summary.highest_head =
            MAX(summary.highest_head, source_profile_function(profile, profile->top, i)->head);
    uint64_t covered = 0;
    uint64_t least = 0;
    size_t left = counts.count;
    for (size_t i = 0; i < COUNT_OF(summary.cutoffs); i++) {
        uint64_t wanted = (__uint128_t)summary.total * shares[i] / 1000000;
        while (left && (covered < wanted || (covered && counts.items[left - 1] == least))) {
            least = counts.items[--left];
            covered += least;
        }
        summary.cutoffs[i] = (struct count_cutoff){
            .millionths = shares[i], .least = least, .lines = counts.count - left};
    }
    return summary;
}
