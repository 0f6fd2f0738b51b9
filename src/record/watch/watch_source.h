/* The recorder's side of the watcher: it starts one, and hands its messages to the pipeline. */
#pragma once

#include "base/background.h"
#include "record/capture.h"
#include "record/watch/watcher.h"

/* Set the first members and zero the rest. Must not move once opened. */
struct watch_source {
    struct watcher_settings settings; /* owns its pids */
    struct capture_source *source;
    struct pipeline *pipeline;
    const struct observer *observer;

    int socket, far_socket;
    struct background thread;
    pid_t process; /* the watcher's own, if it holds threads */
    bool is_open, has_started, has_ended, has_noted_refusal;
    uint32_t off_cpu_event, python_epoch;
    struct buffer received;
    size_t delivered; /* of `received` */
    struct map threads, map_readings;
    uint64_t map_reading_ns;  /* what the latest one took */
    unsigned futile_readings; /* in a row; each makes the pause before the next longer */
    bool has_sought_code;
    uint64_t sampled_time;
};

/* Fails if this kernel does not show what the watcher needs. */
struct error *watch_check(void) MUST_CHECK;
/* Adds the off-CPU event to the source's, if sleepers are read. */
struct error *watch_open(struct watch_source *watch) MUST_CHECK;
/* These five do nothing unless it was opened. */
void watch_start(struct watch_source *watch);
/* Takes in what the watcher has sent, without handing it on. */
void watch_receive(struct watch_source *watch);
/* Ends the watcher, and takes in the rest. */
void watch_stop(struct watch_source *watch);
void watch_deliver(struct watch_source *watch, uint64_t until);
void watch_deinit(struct watch_source *watch);

/* For a source that samples the running threads itself. Each call follows watch_deliver. */

void watch_follow(struct watch_source *watch, pid_t pid);
/* The thread runs or ends at this time, so any wait is over. */
void watch_end_wait(struct watch_source *watch, struct record_origin origin);
/* Charges a CPU sample's stack with the time for which its thread was preempted. */
void watch_charge_preemption(struct watch_source *watch, const struct raw_sample *sample);
