/*
 * A way to take samples: the kernel, the agent, ptrace or the stepper. The recorder drives a
 * source, and the source feeds the pipeline through feed.h.
 */
#pragma once

#include "record/feed.h"
#include "record/options.h"

/* The first member of a source's own struct. */
struct capture_source {
    const struct capture_method *method;
    /*
     * The events of the file; a sample's origin.event is an index into them. An event needs a name,
     * and attr's type, config, rate and modes. The recorder adds the usual parts to sample_type.
     */
    VEC(struct written_event) events;
    struct buffer tracing_data; /* the formats of its tracepoints, if any */
    uint64_t cpu_time; /* the ns that the first event ran, for the achieved rate; 0 if unknown */
    uint64_t in_step_time;  /* the ns sampled by the kernel's tick in threads in step with it */
    uint64_t skipped_ticks; /* of a timer that ran late, where that is known */
    uint32_t python_epoch;  /* set by the recorder, for the walkers: see python_codes_age */
};

struct capture_request {
    const struct record_options *options;
    struct pipeline *pipeline; /* not to be called before `start` */
    /*
     * If options->command has arguments, `create` starts it with child_start, changing the options
     * as it needs. The recorder releases it after `start`, and ends once child_wait_for(child, 0).
     */
    struct child *child;
    struct memory_capture *memory;     /* NULL without --memory */
    const struct error *first_refusal; /* why the best method is not in use; NULL for that one */
    const struct error *agent_refusal; /* the same, for the methods after the agent */
};

struct capture_method {
    const char *name;
    /* On failure the next method is tried. On success, a lesser method notes what is lost. */
    struct error *(*create)(const struct capture_request *request, struct capture_source **source);
    /* Just before the command is released. With options->delay_ns, take no samples yet. */
    struct error *(*start)(struct capture_source *source);
    /* The delay is over. May be NULL: the pipeline drops early samples anyway. */
    void (*end_delay)(struct capture_source *source);
    /* Stops sampling for a while, or resumes it. May be NULL, for the same reason. */
    void (*pause)(struct capture_source *source, bool is_paused);
    /* Waits no longer than the timeout, and less if the command ends; then hands over what came. */
    struct error *(*poll)(struct capture_source *source, uint64_t timeout_ns);
    /* Stops sampling and hands over the rest. The targets may still be running. */
    struct error *(*stop)(struct capture_source *source);
    void (*destroy)(struct capture_source *source);
    /*
     * The CPU time in ns that the kernel has counted for the targets since sampling began, whether
     * or not it was sampled. Also valid after `stop`. NULL, or a result of 0, if it is not known.
     */
    uint64_t (*counted_cpu_time)(struct capture_source *source);
};

extern const struct capture_method bpf_method, agent_method, ptrace_method, plain_perf_method,
    step_method;
/* One of those that are tried in turn, or NULL. */
const struct capture_method *capture_method_named(const char *name);
