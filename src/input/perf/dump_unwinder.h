/* Unwinds the copy of the stack that `perf record --call-graph dwarf` puts in a sample. */
#pragma once

#include "perfdata/sample.h"
#include "symbols/address_space.h"
#include "unwind/unwind.h"

struct dump_unwinder {
    const struct arch *arch; /* the recording's, or NULL if it cannot be unwound */
    struct rule_cache rules;
    struct map holds_python; /* by binary index */
};

struct unwound_dump {
    const struct native_frame *frames;
    size_t count; /* 0 if it lacks registers */
    bool is_whole;
};

void dump_unwinder_deinit(struct dump_unwinder *dumps);
/* Appends to `frames`, where the result then lies. */
struct unwound_dump dump_unwind(struct dump_unwinder *dumps, const struct perf_event_attr *attr,
                                const struct perfdata_payload *payload,
                                const struct address_space *space, native_frame_vec *frames);
/* For `perf record -g` on AArch64, which adds the link register. See unwind_skipped_caller. */
uint64_t dump_skipped_caller(struct dump_unwinder *dumps, const struct perf_event_attr *attr,
                             const struct perfdata_payload *payload,
                             const struct address_space *space, uint64_t pc);

/* A chain that has its user part needs no unwinding, whatever else the sample holds. */
static inline bool attr_needs_unwinding(const struct perf_event_attr *attr)
{
    return attr->sample_type & PERF_SAMPLE_STACK_USER && attr->exclude_callchain_user;
}
