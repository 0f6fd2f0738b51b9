/* Loads the BPF programs, and pairs what they capture with the kernel's samples. */
#pragma once

#include "bpf/messages.h"
#include "record/capture.h"
#include "record/options.h"

struct bpf_capture;

struct bpf_capture_needs {
    bool samples, tracepoints, probes, sleepers, switches; /* the programs to load */
    /* Without any of these ids, every task of the machine is followed. */
    u32_vec processes, threads;
    bool follows_descendants, takes_waits;
    bool breakpoints, accepts_freezing_kernel;
    size_t ring_size; /* a power of two */
};

struct error *bpf_capture_create(const struct bpf_capture_needs *needs,
                                 struct bpf_capture **capture) MUST_CHECK;
/* Adds to the processes that are followed. */
struct error *bpf_capture_follow(struct bpf_capture *capture, const u32_vec *processes) MUST_CHECK;
/* Accepts NULL. */
void bpf_capture_destroy(struct bpf_capture *capture);
struct error *bpf_capture_attach(struct bpf_capture *capture, const struct event_spec *event,
                                 int event_fd) MUST_CHECK;
/* For epoll, edge-triggered: it fires when the ring is filling. */
int bpf_capture_fd(const struct bpf_capture *capture);

/* `python` is NULL for a process without an interpreter, or gone. False if the table is full. */
bool bpf_capture_set_python(struct bpf_capture *capture, int32_t pid,
                            const struct python_target *python);
void bpf_capture_set_go(struct bpf_capture *capture, int32_t pid, struct go_target go);
void bpf_capture_set_python_epoch(struct bpf_capture *capture, uint32_t epoch);
/* If this executable holds an interpreter, even its unseen processes get Python frames. */
void bpf_capture_expect(struct bpf_capture *capture, const char *path);

/* Keeps one in two to this power of the samples that come at a rate: see overload.h. */
void bpf_capture_set_halvings(struct bpf_capture *capture, uint32_t halvings);

/* Starts timing the targets' waits: see wakings.h. False if this kernel does not allow it. */
bool bpf_capture_hook_switches(struct bpf_capture *capture);
void bpf_capture_sample_waits_from(struct bpf_capture *capture, uint64_t time);
/* Returns how many wakings have found no room in the ring. */
uint64_t bpf_capture_unhook_switches(struct bpf_capture *capture);

/*
 * Call it after reading the kernel's rings: it then has the capture for every sample read. Each
 * struct captured_waking goes to `take_waking`. Returns the share of the ring that is in use.
 */
double bpf_capture_collect(struct bpf_capture *capture, struct pipeline *pipeline,
                           void (*take_waking)(void *context, const void *waking, size_t size),
                           void *context);
enum capture_cause { CAUSED_BY_EVENT, CAUSED_BY_TRACEPOINT, CAUSED_BY_WAKING };
/*
 * Ask in order of time. Sets the sample's `halvings`, and with any capture its `captured_at`.
 * CAPTURE_WHOLE also sets its clock, and `state`, which lasts until the release.
 */
enum capture_result bpf_capture_find(struct bpf_capture *capture, struct raw_sample *raw,
                                     enum capture_cause cause, struct user_state *state);
/* Frees the ring, keeping what samples after `time` may still need. */
void bpf_capture_release(struct bpf_capture *capture, uint64_t time);

/* True if the ring has ever had too little room for the largest capture. */
bool bpf_capture_was_crowded(const struct bpf_capture *capture);

/*
 * Appends a struct sleeping_thread for each followed thread that is off the CPU. If `until` is not
 * 0, only for the timed waits that began by then, and once for each.
 */
void bpf_capture_list_sleepers(struct bpf_capture *capture, uint64_t until,
                               struct buffer *sleepers);

/* sleepers.c: the stacks of waits that no sample shows, as that of a thread that is asleep when a
 * recording begins. */

/* Starts charging each listed thread to the off-CPU `event`. The event must be enabled already. */
void charge_sleepers(struct bpf_capture *bpf, struct pipeline *pipeline,
                     const struct record_options *options, uint32_t event, uint64_t until);
