/*
 * Records a command, running processes or the system, into a file or a series of segments:
 *
 *     SCOPED(recorder_scoped) struct recorder *recorder = NULL;
 *     TRY(recorder_create(&options, &output, &recorder));
 *     TRY(recorder_run(recorder));
 *     status = recorder_summary(recorder)->status;
 */
#pragma once

#include "base/alloc.h"
#include "model/cpu_time.h"
#include "record/options.h"

/* A whole perf.data. Every sample is in exactly one, and each starts where the last ended. */
struct segment {
    const void *data; /* lasts only for the call */
    size_t size;
    uint64_t start_ns, end_ns; /* Unix time */
    uint64_t samples;
    bool is_last;
};

/* Set either `path` or `take_segment`. */
struct record_output {
    const char *path; /* "-" is standard output */
    /* Runs on the recording thread, so it should be quick. An error ends the recording. */
    struct error *(*take_segment)(void *context, const struct segment *segment);
    /* At a process's first sample in each segment, and after each exec. May be NULL. */
    void (*process_sampled)(void *context, int32_t pid);
    void *context;
    uint64_t segment_ns; /* 0 for a single one. With `path`, the files are rotated */
    uint64_t keep;       /* how many rotated files; 0 for all */
    /* As perf's --switch-output: a file has `path` until it ends, and then gets the time added. */
    bool stamps_ends;
    bool switches_on_signal;            /* SIGUSR2 ends a file */
    uint64_t segment_bytes, most_bytes; /* at which a file ends, and the recording; 0 for never */
    int compression_level;
    bool no_perf_symbols; /* do not leave the Python names where perf finds them */
};

static inline bool record_makes_series(const struct record_output *output)
{
    return output->segment_ns || output->stamps_ends;
}

struct record_summary {
    uint64_t samples, off_cpu_samples, lost, truncated, throttled, skipped_ticks;
    uint64_t allocations;                   /* that were sampled; no part of `samples` */
    uint64_t await_samples, dropped_chains; /* the second changed while they were read */
    uint64_t bytes, files;
    double rate;       /* samples for each second of CPU time; 0 if that is not known */
    int status;        /* the command's; 0 without one, or if --duration ended it */
    int signal;        /* the one that gave it that status, or 0 */
    bool is_set_aside; /* the command failed at once, so the file got another name */
    const char *method;
    struct cpu_time cpu_time; /* of the segments that have ended */
};

struct recorder;

/* Checks and opens everything, and starts nothing. Both structs must outlive the recorder. */
struct error *recorder_create(const struct record_options *options,
                              const struct record_output *output, struct recorder **recorder)
    MUST_CHECK;
/* Accepts NULL. */
void recorder_destroy(struct recorder *recorder);
DEFINE_SCOPED(recorder)

/* Until the targets end, the duration is over, or INT or TERM comes. */
struct error *recorder_run(struct recorder *recorder) MUST_CHECK;
/* Makes the next step the last. A command is then sent TERM. */
void recorder_stop(struct recorder *recorder);

/*
 * recorder_run in parts, for a caller with a loop of its own. A step takes about 50 ms at most.
 * After an error in one, the recorder can only be destroyed.
 */
struct error *recorder_start(struct recorder *recorder) MUST_CHECK;
struct error *recorder_step(struct recorder *recorder, bool *done) MUST_CHECK;
struct error *recorder_finish(struct recorder *recorder) MUST_CHECK;

/* Up to date after each step. */
const struct record_summary *recorder_summary(const struct recorder *recorder);
/* Its pid is 0 if there is none. */
const struct child *recorder_command(const struct recorder *recorder);
