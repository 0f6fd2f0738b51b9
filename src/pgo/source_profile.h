/* Counts by source line and inlined call, in the shape that the profiles of LLVM and GCC share. */
#pragma once

#include "pgo/flow.h"

struct source_site {
    uint32_t line; /* from the function's first */
    uint32_t discriminator;
};

struct index_range {
    uint32_t first, count;
};

/* A function, or one place where it is inlined. */
struct sampled_function {
    uint32_t caller; /* NO_ID at the top */
    struct source_site site;
    string_id name;
    uint64_t total, head;
    uint64_t checksum;                 /* with pseudo probes */
    struct index_range lines, inlined; /* in line_order and function_order */
};

struct sampled_line {
    uint32_t function;
    struct source_site site;
    uint64_t count;
    struct index_range calls; /* in `calls` */
};

struct sampled_call {
    uint32_t line;
    string_id callee;
    uint64_t count;
};

/* The first versions of GCC to have each. */
enum {
    GCC_BYTE_LENGTHS = 12,
    GCC_DISCRIMINATORS = 13,
    GCC_SUMMARY = 16,
    GCC_COPY_IDS = 16,
    GCC_DOTTED_NAMES = 16
};

/* A zeroed one is empty. */
struct source_profile {
    unsigned gcc_version; /* set it before building one for GCC; 0 is for clang */
    struct string_table names;
    VEC(struct sampled_function) functions;
    VEC(struct sampled_line) lines;
    VEC(struct sampled_call) calls;
    u32_vec function_order, line_order;
    struct index_range top; /* in function_order, the hottest first */
    bool is_flow_sensitive; /* built with -enable-fs-discriminator */
    bool has_probes;        /* a "line" is then the index of a pseudo probe */
    uint64_t runs_without_lines;
};

void source_profile_deinit(struct source_profile *profile);
/* After target_need_lines. */
struct error *source_profile_build(struct source_profile *profile, const struct flow_counts *flow,
                                   const struct target *target) MUST_CHECK;

/* How the counts of all lines are spread, from which a compiler tells what is hot. */
struct count_summary {
    uint64_t total, highest, highest_head, lines;
    /* The hottest `lines` make up `millionths` of the total, and each counts `least` or more. */
    struct count_cutoff {
        uint64_t millionths, least, lines;
    } cutoffs[16];
};

struct count_summary source_profile_summarize(const struct source_profile *profile);

static inline const struct sampled_function *
source_profile_function(const struct source_profile *profile, struct index_range range, uint32_t at)
{
    return &profile->functions.items[profile->function_order.items[range.first + at]];
}

static inline const struct sampled_line *source_profile_line(const struct source_profile *profile,
                                                             struct index_range range, uint32_t at)
{
    return &profile->lines.items[profile->line_order.items[range.first + at]];
}
