/* Changes the periods of the CPUs' timers as they run, and weighs their ticks. See dither.h. */
#pragma once

#include "base/containers/map.h"
#include "base/dither.h"
#include "record/kernel/perf_session.h"

struct dithered_timer {
    int fd;
    struct dither dither;
    uint64_t last_tick;
    uint64_t changed_at, earlier_period; /* the latter is 0 once a tick has followed the change */
};

/* Zero it. */
struct dithered_timers {
    VEC(struct dithered_timer) all;
    struct map place_of_id;
    uint64_t next_change;
};

/* Leaves out timers with a period that the user has fixed, and those of single tasks. */
void dithered_timers_init(struct dithered_timers *timers, const struct perf_session *session);
void dithered_timers_deinit(struct dithered_timers *timers);
/* Takes samples in order of time, and sets the period of such a timer's. False if it is dropped. */
bool dithered_timers_weigh(struct dithered_timers *timers, uint64_t id, uint64_t time,
                           uint64_t *period);
/* Shortens a wait so that it ends when a change is due. */
uint64_t dithered_timers_limit_wait(const struct dithered_timers *timers, uint64_t timeout_ns);
/* Makes the changes that are due, once all ticks up to that time have been weighed. */
void dithered_timers_change(struct dithered_timers *timers, uint64_t weighed_until);
