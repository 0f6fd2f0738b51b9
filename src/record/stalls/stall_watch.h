/* Follows one thread's samples through a callback of its event loop, to learn if that is a stall.
 */
#pragma once

#include "model/stall.h"
#include "python/merge.h"
#include "symbols/address_space.h"

/* What one sample says of a callback. */
struct stall_sample {
    enum { STALL_COMPUTES, STALL_BLOCKS, STALL_WAITS_FOR_GIL, STALL_HAS_NO_CPU } state;
    uint64_t time;
    uint64_t period; /* ns: of a wait, up to `time`; else between two samples */
    uint64_t slack;  /* how much shorter a wait may really have been */
    const mixed_frame_vec *frames;
};

struct kept_stack {
    uint64_t weight;
    mixed_frame_vec frames;
};

/* Zero it. */
struct stall_watch {
    uint64_t step; /* see loop_step.h */
    uint64_t start, end, computed, blocked, for_gil, without_cpu;
    uint64_t doubt;                 /* the part of those sums that the samples do not prove */
    uint64_t first_seen, last_seen; /* as `start` and `end`, without what a tick stands for */
    /* A bounded choice of the callback's stacks. Those past `kept_count` are only room. */
    VEC(struct kept_stack) kept;
    size_t kept_count;
    uint64_t least_weight;
};

void stall_watch_deinit(struct stall_watch *watch);
/* Forgets the last callback. */
void stall_watch_begin(struct stall_watch *watch, uint64_t step);
void stall_watch_add(struct stall_watch *watch, const struct stall_sample *sample);
/* False unless the callback so far is a stall. `frames` is lent until the watch changes. */
bool stall_watch_judge(struct stall_watch *watch, const struct address_space *space,
                       struct stall_times *times, mixed_frame_vec *frames);
