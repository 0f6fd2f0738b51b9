/* The threads that are being stepped, and which of them has run long enough for its next burst. */
#pragma once

#include "base/containers/map.h"
#include "events/perf_ring.h"
#include "record/options.h"
#include "sys/proc.h"

struct stepped_thread {
    pid_t pid, tid;
    struct proc_stat status;
    int64_t credit_ns; /* user time that no burst stands for yet */
    uint64_t
        spacing_ns; /* the user time between its last burst and the next, or 0 before the first */
    uint64_t last_active, next_look;
};

struct step_threads {
    const struct record_options *options;
    uint64_t period_ns, start_ns, next_search;
    uint64_t user_ns; /* of all threads, while they were watched */
    VEC(struct stepped_thread) all;
    struct map known;                 /* by tid */
    VEC(struct perf_ring) fork_rings; /* none where perf events are refused */
};

/* `command` is a process that has not started yet, or 0 to take the options' targets. */
void step_threads_init(struct step_threads *threads, const struct record_options *options,
                       pid_t command, uint64_t period_ns);
void step_threads_find_new(struct step_threads *threads, uint64_t now);
enum turn { TURN_NOT_YET, TURN_DUE, TURN_GONE };
/* Brings the thread's status and credit up to date. */
enum turn step_threads_look(struct step_threads *threads, struct stepped_thread *thread,
                            uint64_t now);
/* The last thread takes its place. */
void step_threads_remove(struct step_threads *threads, struct stepped_thread *thread);
