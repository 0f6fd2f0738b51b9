/*
 * Off-CPU time of targets that switch rapidly. A sample and two records for each switch would slow
 * them severalfold, so a BPF program takes over from the perf event. It times every wait, and takes
 * a stack on waking, when the wait's length is known: see bpf/wait_timing.h.
 */
#pragma once

#include "record/kernel/perf_session.h"

/* Starts zeroed. */
struct wakings {
    uint64_t burst_start, burst_count, burst_cost; /* of the perf event's latest samples */
    uint64_t sampled_at[256];                      /* by CPU, modulo the size */
    uint64_t scheduler; /* an address in the kernel's scheduler, from one of them */
    bool is_due, was_tried;
    uint64_t since; /* when the program took over, or 0 */
    uint64_t next_listing;
};

/* Whether the options choose their waits by nothing that the program cannot tell. */
bool wakings_suit(const struct record_options *options);
/* A sample of the off-CPU event, and the record that follows it, tell what it cost. */
void wakings_note_sample(struct wakings *wakings, const struct raw_sample *sample);
void wakings_note_switch(struct wakings *wakings, struct record_origin origin);
/* Whether the waits at this time are the program's to report, and not the perf event's. */
static inline bool wakings_cover(const struct wakings *wakings, uint64_t time)
{
    return wakings->since && time > wakings->since;
}
/* After each pass, which has handed over all records until `time`. */
void wakings_attend(struct wakings *wakings, struct perf_session *session,
                    struct pipeline *pipeline, uint64_t time);
/* The same after the last pass but one. */
void wakings_stop(struct wakings *wakings, struct perf_session *session, struct pipeline *pipeline,
                  uint64_t time);
/* Gives the sample the frames that the perf event would have given, without the program's own. */
void wakings_take_frames(const struct wakings *wakings, const uint64_t *frames, size_t count,
                         struct raw_sample *sample);
