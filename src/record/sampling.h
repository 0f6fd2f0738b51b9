/* Turns what the user asked for into the attributes that the kernel is given. */
#pragma once

#include "record/options.h"

#define NO_OFF_CPU UINT32_MAX

/* Zero it. */
struct sampling_plan {
    /* Those that are sampled, and last a dummy that brings mappings, names, forks and exits. */
    struct event_list list;
    uint32_t off_cpu; /* the index of the context switches */
};

const char *sampling_default_event(const struct record_options *options);
/* Without BPF, the kernel copies `kernel_stack_copy` bytes of the user's stack; else 0. */
struct error *sampling_plan_init(struct sampling_plan *plan, const struct record_options *options,
                                 uint32_t kernel_stack_copy) MUST_CHECK;
void sampling_plan_deinit(struct sampling_plan *plan);

/* True for cpu-clock and task-clock, unless they are tied to other events in a group. */
bool sampling_is_timer(const struct sampling_plan *plan, uint32_t event);

static inline uint32_t sampled_event_count(const struct sampling_plan *plan)
{
    return plan->list.events.count - 1;
}
