/* One run of `stat`: counts events in a command, in running processes or on CPUs. */
#pragma once

#include "events/counters.h"
#include "record/options.h"

/* A run, or an interval of one. */
struct counted_interval {
    const struct count *counts; /* by event */
    const char *thread;         /* "name-tid" with `per_thread`, where each has a tally; or NULL */
    pid_t tid;
    uint64_t elapsed_ns;
    uint64_t end_ns; /* since the run began */
    bool has_times;  /* a command has ended, and took these: */
    uint64_t user_ns, system_ns;
};

struct counting {
    /* Its targets, `events`, `no_inherit`, times, `control` and `observer` apply. */
    const struct record_options *options;
    bool events_are_default; /* so those that the machine lacks need no comment */
    bool unscaled, per_thread;
    uint64_t interval_ns;    /* 0 for one tally */
    uint64_t most_intervals; /* 0 for no limit */
    struct error *(*take_tally)(void *context, const struct counted_interval *tally);
    /* Follows the tallies of each interval. */
    struct error *(*end_interval)(void *context);
    void *context;
};

/* Adds the default events if there are none, and the cache events for each level of `detail`. */
struct error *counting_add_usual_events(const struct record_options *options, uint64_t detail)
    MUST_CHECK;
/* `status` is the command's; 0 without one, or if the duration ended it. */
struct error *counting_run(const struct counting *counting, int *status) MUST_CHECK;
/* For --pre and --post: runs a line of the shell, with the rights that the command has. */
struct error *counting_run_shell(const struct record_options *options, const char *line,
                                 int *status) MUST_CHECK;
