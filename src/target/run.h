/*
 * The one loop that runs a target. It releases the command, if there is one, and lets the caller
 * work until the targets end, the duration is over or a signal comes:
 *
 *     struct target_run run = {.wait = ..., .tick = ...};
 *     TRY(child_start(&run.child, &command));     not for running processes
 *     TRY(target_run_start(&run));
 *     TRY(target_run_loop(&run));
 *     status = target_run_end(&run);
 *     child_deinit(&run.child);
 */
#pragma once

#include "base/containers/vec.h"
#include "target/child.h"
#include "target/control.h"

/* As a grace time: signals are only passed on, and the command decides what they mean. */
#define GRACE_UNLIMITED UINT64_MAX

/* As a delay: only a request to `control` ends it. The duration does not wait for that. */
#define DELAY_UNTIL_ENABLED UINT64_MAX

/* Set the first members and zero the rest. Times of 0 stand for none. */
struct target_run {
    u32_vec pids, tids; /* borrowed; the run ends once all of them have */
    uint64_t delay_ns;  /* before the duration and the intervals begin */
    uint64_t duration_ns, interval_ns;
    /* How long the command may take to end after a signal. A second signal cuts that short. */
    uint64_t grace_ns;
    uint64_t patience_ns; /* between the TERM and the KILL that end a command */
    /* Works or sleeps for no longer than the timeout, and less if the command ends. */
    struct error *(*wait)(void *context, uint64_t timeout_ns);
    /* Follows each wait after which the run goes on. */
    struct error *(*tick)(void *context, uint64_t now, bool ends_interval);
    /* Called when the delay is over, and when `control` asks for a change. NULL without both. */
    struct error *(*turn)(void *context, bool on);
    void *context;
    struct control *control; /* may be NULL */

    struct child child;
    uint64_t started; /* when the delay is over, by monotonic_ns */
    uint64_t ends_at; /* set it to 0 to make the next step the last */
    uint64_t next_interval;
    bool is_on, is_delayed;
};

/* Starts the clock, catches signals and releases the command. */
struct error *target_run_start(struct target_run *run) MUST_CHECK;
/* One wait and its tick, for a caller with a loop of its own. An error also sets `done`. */
struct error *target_run_step(struct target_run *run, bool *done) MUST_CHECK;
struct error *target_run_loop(struct target_run *run) MUST_CHECK;
/* For a `wait` that has nothing to do. A signal or the command's end wakes it. */
void target_run_sleep(struct target_run *run, uint64_t ns);
/*
 * Terminates a command that still runs, and returns its status. That is 0 without a command, if the
 * duration ended it, or if a signal did and it had no grace time, as it then only set the length.
 */
int target_run_end(struct target_run *run);
