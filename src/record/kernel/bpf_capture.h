/* Loads the BPF programs, and pairs what they capture with the kernel's samples. */
#pragma once

#include "bpf/messages.h"
#include "record/capture.h"
#include "record/options.h"

struct bpf_capture;

struct bpf_capture_needs {
    bool samples, tracepoints, probes, sleepers; /* the programs to load */
    /* Without any of these ids, every task of the machine is followed. */
    u32_vec processes, threads;
    bool follows_descendants, takes_waits;
    bool accepts_freezing_kernel;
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

/* Call it after reading the kernel's rings: it then has the capture for every sample read. */
void bpf_capture_collect(struct bpf_capture *capture, struct pipeline *pipeline);
/*
 * Ask in order of time. `is_traced` is true for a tracepoint's sample. CAPTURE_WHOLE sets
 * `clock` and `state`, which lasts until the release.
 */
enum capture_result bpf_capture_find(struct bpf_capture *capture, struct record_origin sample,
                                     bool is_traced, struct user_state *state,
                                     struct thread_clock *clock);
/* Frees the ring, keeping what samples after `time` may still need. */
void bpf_capture_release(struct bpf_capture *capture, uint64_t time);

/* True if the ring has ever had too little room for the largest capture. */
bool bpf_capture_was_crowded(const struct bpf_capture *capture);

/* Appends a struct sleeping_thread for each followed thread that is off the CPU. */
void bpf_capture_list_sleepers(struct bpf_capture *capture, struct buffer *sleepers);

/* sleepers.c: a thread that is asleep when a recording begins makes no context switch that shows
 * its stack. */

/* Starts charging each such thread to the off-CPU `event`. The event must be enabled already. */
void charge_sleepers(struct bpf_capture *bpf, struct pipeline *pipeline,
                     const struct record_options *options, uint32_t event);
