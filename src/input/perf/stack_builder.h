/* Makes one stack of what a sample holds: a call chain, an LBR call stack or a stack dump. */
#pragma once

#include "input/perf/lookahead.h"
#include "input/perf/resolver.h"

struct stack_request {
    const struct perf_event_attr *attr;
    const struct perfdata_sample *sample;
    const struct address_space *space;
    unsigned cpu_mode;
    /* For a chain that defers its user part: that part, or NULL if it never came. */
    const struct perfdata_array *deferred;
    uint64_t number; /* among the recording's samples, from 1; 0 if unknown */
};

/* The last chain that was read to its end. The next mostly has the same root. */
struct last_chain {
    uint64_t scope_key; /* of its user part; 0 for no chain */
    u64_vec words;
    u32_vec frames;
    u32_vec frames_of_root; /* by a root's number of words; 0 where reading cannot go on from it */
    bool ends_astray;
};

/* Set the first members and zero the rest. */
struct stack_builder {
    struct resolver *resolver;
    bool swap;
    bool keeps_roots;            /* see input_options */
    size_t raw_depth;            /* perf reads no further into a chain, nor unwinds more frames */
    unsigned branch_depth;       /* of the CPU's LBR, or 0 */
    struct lookahead *lookahead; /* may be NULL */

    u32_vec frames;
    frame_id leaf;
    uint64_t dumps_passed_over;

    uint64_t first_address; /* of machine code in the stack */
    size_t first_real;      /* the index of the first frame that is not inlined, or SIZE_MAX */
    struct last_chain last;
    struct dump_unwinder dumps;
    native_frame_vec unwound;
    u64_vec amended_chain;
    u32_vec late_frames; /* as they were a moment after a precise ip */
};

void stack_builder_deinit(struct stack_builder *builder);
/* Fills `frames` and `leaf`. With perf's rules `frames` may stay empty. */
void stack_build(struct stack_builder *builder, const struct stack_request *request);

static inline bool attr_has_call_branches(const struct perf_event_attr *attr)
{
    return attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
           attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
}
