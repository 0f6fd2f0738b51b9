/* Counts events, in threads or on CPUs, without sampling. */
#pragma once

#include "base/observer.h"
#include "events/perf_event.h"

/* What one event did over a stretch of time, summed over the places. */
struct count {
    double value;
    uint64_t enabled_ns, running_ns; /* they differ when events take turns on the counters */
    bool is_supported;
};

struct counter {
    int fd;
    uint32_t event;
    pid_t tid;        /* of its place */
    uint64_t last[3]; /* value, time enabled, time running */
};

/* Zero it, and set the first members. */
struct counters {
    struct event_list *list;
    bool inherit;
    bool start_on_exec; /* the place is a held command */
    bool unscaled;      /* do not estimate what an event missed while it was not running */
    const struct observer *observer; /* hears why an event is not supported */

    VEC(struct counter) open;
    u32_vec lacking; /* by event: true once the machine has turned out to lack it */
};

void counters_deinit(struct counters *counters);
/* Opens every event in one more place. A thread that has ended is passed over. */
struct error *counters_add_place(struct counters *counters, struct perf_target place) MUST_CHECK;
void counters_switch(const struct counters *counters, bool on);
/*
 * Fills a count for each event, since the last call, in one thread or with 0 in all places. Tool
 * events are left to the caller.
 */
void counters_read(struct counters *counters, pid_t tid, struct count *counts);
