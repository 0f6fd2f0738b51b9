/* The engine of pgo: from recordings to the counts that a compiler's profile holds. */
#pragma once

#include "pgo/source_profile.h"

enum { HOT_PERCENT = 90 };
enum pgo_format {
    FORMAT_UNSET,
    FORMAT_LLVM_TEXT,
    FORMAT_LLVM,
    FORMAT_GCOV,
    FORMAT_BOLT,
    FORMAT_RANGES
};

struct pgo_settings {
    string_vec inputs;
    const char *binary, *debug_binary, *output;
    struct input_options input;
    enum pgo_format format;
};

struct conversion {
    struct traces traces;
    struct target target; /* not opened for addresses as recorded */
    struct flow_counts flow;
    struct source_profile profile; /* for the compilers' formats */
    uint64_t hot_floor;            /* the least count in the hottest HOT_PERCENT of the code */
};

struct error *conversion_run(struct conversion *conversion, const struct pgo_settings *settings)
    MUST_CHECK;
void conversion_deinit(struct conversion *conversion);
