/* Turns raw samples into records. This is the recorder's side; feed.h has that of the sources. */
#pragma once

#include "record/recorder.h"
#include "record/switch_cost.h"
#include "record/write/segment_writer.h"

/* Must not move once initialised. */
struct pipeline {
    struct task_table tasks;
    struct kernel_code kernel;
    struct segment_writer writer;
    const struct record_options *options;
    const struct record_output *output;
    struct record_summary *summary;

    /* For a second source: it hands over all that came before this event. May be NULL. */
    void (*catch_up)(void *context, const struct capture_event *event);
    void *catch_up_context;

    uint64_t not_before;          /* earlier samples are dropped */
    uint64_t first_event_samples; /* for the achieved rate, so with those that were dropped */
    uint64_t sweeps;
    mixed_frame_vec frames;
    switch_costs switch_costs;
    /* Reads the sleeping threads of one process. What it has read is dropped at the next sweep. */
    struct python_remote *sleepers;
    int32_t sleepers_pid;
};

void pipeline_init(struct pipeline *pipeline, const struct record_options *options,
                   const struct record_output *output, struct record_summary *summary);
void pipeline_deinit(struct pipeline *pipeline);
/* False for a time before the delay is over, or outside the block. */
bool pipeline_covers(const struct pipeline *pipeline, uint64_t time);
/* For a sample whose stack is ready. Without an ip, its first frame is taken for that. */
void pipeline_write_sample(struct pipeline *pipeline, struct traced_thread *thread,
                           const struct raw_sample *sample, const mixed_frame_vec *frames);
/* Writes the off-CPU time up to `time` of each thread that was last charged before `since`. */
void pipeline_settle(struct pipeline *pipeline, uint64_t time, uint64_t since);
/* Forgets what ended a while ago. */
void pipeline_sweep(struct pipeline *pipeline, uint64_t now);
/* The processes, apart from `except`, that have not ended. */
uint64_t pipeline_count_survivors(const struct pipeline *pipeline, int32_t except);
