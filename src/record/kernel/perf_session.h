/* A plan's events, open on every target, with two rings for each CPU. */
#pragma once

#include "events/perf_ring.h"
#include "record/kernel/bpf_capture.h"
#include "record/kernel/timer_scope.h"
#include "record/sampling.h"

enum ring_kind { RING_SAMPLES, RING_TRACKING };

enum event_role {
    ROLE_SAMPLING,
    ROLE_TRACKING,
    ROLE_COUNTING, /* of a thread's CPU time; it has no ring */
    ROLE_SPARE,    /* a timer that is off until it takes over */
    ROLE_RETIRED,
};

struct open_event {
    int fd;
    enum event_role role;
    uint32_t event, ring;
    uint32_t pass; /* see followed_threads.h; 0 for an event of a whole CPU or group */
    uint64_t id;
};

struct session_ring {
    struct perf_ring ring;
    int fd;              /* -1 for a CPU that has none of the events */
    size_t latest_batch; /* the bytes that it held when it last held any */
};

/* Set the first three, and zero the rest. */
struct perf_session {
    const struct record_options *options;
    struct sampling_plan *plan;
    struct bpf_capture *bpf; /* may be NULL */

    struct timer_scope scope;
    u32_vec online_cpus, sampled_cpus;
    VEC(struct open_event) opened;
    VEC(struct session_ring) rings; /* by the place of the CPU, and then by kind */
    uint32_t pass, last_attaching_pass;
    bool is_on[ROLE_SPARE];
    bool is_past_exec;         /* so no event waits for that to start it */
    uint32_t retired_plus_one; /* see perf_session_retire */
};

struct kernel_totals {
    uint64_t running_ns;
    uint64_t lost;
};

/* `command` is the held child. `pages` is for each ring of samples; less may be granted. */
struct error *perf_session_open(struct perf_session *session, pid_t command, size_t pages)
    MUST_CHECK;
void perf_session_deinit(struct perf_session *session);
void perf_session_switch(struct perf_session *session, enum event_role role, bool on);
/* Opens and starts events on threads that may have none. Their CPU time is not counted. */
void perf_session_adopt(struct perf_session *session, const u32_vec *tids);
/* Turns one of the sampled events off for good. */
void perf_session_retire(struct perf_session *session, uint32_t event);
/* Hands over from the groups' timers to the spare ones. */
void perf_session_use_spares(struct perf_session *session);

/* What the kernel has counted for one event. `lost` stays 0 before Linux 6.0. */
struct kernel_totals perf_session_totals(const struct perf_session *session, uint32_t event);
/* The ns that the targets have run on the sampled CPUs, up to where their events end in an exit. */
uint64_t perf_session_cpu_time(const struct perf_session *session);

static inline enum ring_kind ring_kind_at(size_t index)
{
    return index % 2;
}
