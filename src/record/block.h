/* One block of a running Python program, which has started corecut itself: see python/corecut/. */
#pragma once

#include "record/mixed_stack.h"

/* Memory that the program writes. The times are by monotonic_ns, and 0 until they have come. */
struct block_span {
    _Atomic uint64_t start, end;
};

struct recorded_block {
    const struct block_span *span;
    /* Has the program load the memory agent from this path, and give it the channel's address. */
    struct error *(*load_agent)(const char *path, const char *address);
};

/* Whether the thread is entering or leaving the block, in the code of corecut's own package. */
bool block_is_at_edge(const struct python_codes *codes, const mixed_frame_vec *frames);
