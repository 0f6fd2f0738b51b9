/*
 * Looks at the targets' threads from outside, at a steady rate and apart from the recorder, whose
 * pauses would skew the shares. It reads those that sleep, and may hold those that run.
 */
#pragma once

#include <sys/types.h>

#include "base/containers/vec.h"

#define HIGHEST_WATCH_FREQUENCY 2000U

struct watcher_settings {
    u32_vec pids, tids;
    pid_t last_id;                 /* from proc_last_id, before those were listed */
    uint64_t period, usual_period; /* a shorter one than usual may cost that much more */
    /* For a block: the period at its start, which then grows to `period`. Otherwise 0. */
    uint64_t first_period;
    bool follows_new, reads_sleepers, holds_runners;
};

/* From the recorder. Any of them starts the watcher, and the end of the stream stops it. */
struct watch_order {
    uint32_t python_epoch;
    int32_t pid; /* of a further process to follow, or 0 */
};

/* Sends the messages of watch_messages.h. With `holds_runners`, it needs a process of its own. */
void watcher_run(const struct watcher_settings *settings, int socket);
