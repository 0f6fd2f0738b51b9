/* What to record, and how. Zeroes are the defaults. Everything is borrowed. */
#pragma once

#include "base/observer.h"
#include "events/syntax/events.h"
#include "model/event.h"
#include "target/run.h"

#define DEFAULT_FREQUENCY 999
#define DEFAULT_MEMORY_RATE (512U << 10)
#define OFF_CPU_EVENT_NAME "offcpu-time"

struct record_options {
    /* With any of the targets below, the command only sets how long to record. */
    struct child_options command; /* `arguments` is NULL for none */
    u32_vec pids, tids;
    bool system_wide;
    const char *cpus;    /* -C */
    const char *cgroups; /* -G */
    bool no_inherit;
    bool leaves_out_children; /* those that -p's processes have already, as `perf stat` does */

    struct event_list *events; /* NULL or empty for the default; opening may change them */
    uint64_t frequency, period;
    uint64_t branch_sample_type;
    bool off_cpu;
    bool wall; /* adds awaited time; the flag also sets `off_cpu` */
    bool memory;
    uint64_t memory_rate; /* the mean bytes between two sampled allocations */
    bool sample_cpu, sample_address, sample_weight;
    bool switch_events;
    clockid_t clock_plus_one; /* of the times in the file; 0 for CLOCK_MONOTONIC */
    bool no_stacks;
    uint32_t stack_size; /* the most to copy for a sample */
    size_t ring_pages;

    uint64_t delay_ns, duration_ns;     /* the delay may be DELAY_UNTIL_ENABLED */
    struct control *control;            /* may be NULL */
    const struct recorded_block *block; /* of the one process in `pids`; may be NULL */
    /* To use this one and no other. Otherwise the best that works is chosen. */
    const struct capture_method *method;

    char *const *command_line; /* corecut's own, for the header; may be NULL */
    const struct observer *observer;
    bool gives_advice; /* on a rate such as 100 Hz, and on processes that outlive the command */
};

static inline bool record_attaches(const struct record_options *options)
{
    return options->pids.count || options->tids.count;
}

/* Branch stacks, data addresses and weights come from the PMU, and never with a timer's sample. */
static inline bool record_wants_hardware(const struct record_options *options)
{
    return options->branch_sample_type || options->sample_address || options->sample_weight;
}

static inline clockid_t record_clock(const struct record_options *options)
{
    return options->clock_plus_one ? options->clock_plus_one - 1 : CLOCK_MONOTONIC;
}

/* The first event that the user named, or NULL. */
static inline const struct event_spec *record_first_event(const struct record_options *options)
{
    return options->events && options->events->events.count ? options->events->events.items : NULL;
}

static inline bool record_samples_only_clock(const struct record_options *options)
{
    const struct event_spec *event = record_first_event(options);
    return !event || (options->events->events.count == 1 && attr_is_cpu_clock(&event->attr));
}

/* In ns, for a method with a timer of its own. */
static inline uint64_t record_clock_period(const struct record_options *options,
                                           uint64_t usual_frequency)
{
    const struct event_spec *event = record_first_event(options);
    if (event && event->has_rate)
        return event->attr.freq ? NS_PER_SECOND / MAX(event->attr.sample_freq, 1)
                                : event->attr.sample_period;
    return options->period ?: NS_PER_SECOND / (options->frequency ?: usual_frequency);
}

/* With -p or -t, -C only narrows what is sampled. */
static inline bool record_watches_cpus(const struct record_options *options)
{
    return !record_attaches(options) && (options->system_wide || options->cpus || options->cgroups);
}

static inline bool record_follows_command(const struct record_options *options)
{
    return !record_attaches(options) && !record_watches_cpus(options);
}
