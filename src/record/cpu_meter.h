/* Writes into each segment the CPU time that the kernel counted, and the time that was sampled. */
#pragma once

#include "record/capture.h"
#include "record/write/segment_writer.h"

struct cpu_meter {
    struct capture_source *source; /* NULL if there is nothing to compare */
    uint32_t event;                /* the first that samples CPU time */
    struct cpu_time written;       /* last, in this segment */
    uint64_t count_at_start;       /* of the segment */
    uint64_t in_step_at_start;
    bool knows_start;
    bool is_running;
    uint64_t count_at_pause, in_step_at_pause;
    uint64_t left_out; /* of the source's count, as sampling was off */
};

void cpu_meter_init(struct cpu_meter *meter, struct capture_source *source,
                    const struct record_options *options);
/* Sampling begins or resumes. */
void cpu_meter_start(struct cpu_meter *meter);
void cpu_meter_pause(struct cpu_meter *meter);
/* Writes the times of the segment so far. */
void cpu_meter_write(struct cpu_meter *meter, struct segment_writer *writer);
/* Writes and returns the times of the whole segment. The next begins here. */
struct cpu_time cpu_meter_end_segment(struct cpu_meter *meter, struct segment_writer *writer);
