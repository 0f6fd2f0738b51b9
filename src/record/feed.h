/*
 * How a source feeds the pipeline: samples and events, in order of time on CLOCK_MONOTONIC. The
 * pipeline never calls a source, and answers its questions only with copies. It looks up an unknown
 * process or thread in /proc, so a source need not announce any.
 */
#pragma once

#include "perfdata/writer.h"
#include "record/mixed_stack.h"
#include "sys/proc.h"

struct pipeline;

/* A thread's own clock. Zeroed if it is not known. */
struct thread_clock {
    uint64_t cpu_time;
    uint64_t read_at; /* when the scheduler last advanced it, by the scheduler's clock */
};

struct raw_sample {
    struct record_origin origin;
    struct sample_details details;
    uint16_t misc; /* the CPU mode, such as PERF_RECORD_MISC_USER */
    uint64_t ip;
    const uint64_t *kernel_frames; /* leaf first, without PERF_CONTEXT_KERNEL */
    size_t kernel_depth;
    /* NULL for a kernel thread. With only a pc, the stack is that frame, marked as cut. */
    const struct user_state *user;
    struct thread_clock clock;
    uint64_t captured_at; /* by BPF, which older kernels run before they stamp a sample; or 0 */
    /* Of a sleeping thread whose Python frames the pipeline is to read itself; else 0. */
    uint64_t thread_pointer;
    bool starts_wait;    /* the stack is charged with off-CPU time until the thread runs again */
    bool was_preempted;  /* that wait is for a CPU, though no kernel frames say so */
    uint32_t halvings;   /* its period has been doubled so often, for samples that were left out */
    uint64_t wait_slack; /* by how many ns the wait may seem longer than it is */
    /* Where nothing announces new code: called if frames are missing. True has them sought again.
     */
    bool (*find_more_code)(void *context, struct record_origin origin);
    void *context;
};

enum capture_event_kind {
    CAPTURED_MAPPING,
    CAPTURED_COMM,
    CAPTURED_EXEC, /* which also empties the address space */
    CAPTURED_FORK, /* the origin is the new process or thread */
    CAPTURED_EXIT,
    CAPTURED_PROCESS,      /* its threads, names and mappings are read from /proc, perhaps again */
    CAPTURED_SWITCH_OUT,   /* the wait that a sample announced begins only now */
    CAPTURED_SWITCH_IN,    /* the wait is over */
    CAPTURED_PYTHON_PIECE, /* it comes before the first sample that needs it */
    CAPTURED_THROTTLING,
    CAPTURED_LOST_SAMPLES,
    CAPTURED_LOST_EVENTS, /* so each process is read again at its next sample */
};

struct capture_event {
    enum capture_event_kind kind;
    struct record_origin origin;
    union {
        const struct mapping_description *mapping; /* `device` is from makedev() */
        const char *comm;                          /* also of an exec */
        struct {
            int32_t parent_pid, parent_tid; /* of a fork or an exit */
        };
        struct {
            const void *piece; /* a struct python_piece */
            size_t piece_size;
        };
        uint64_t lost_samples;
        bool was_preempted; /* of a switch out */
    };
};

/* A process that is new or gone, or has gained or lost an interpreter or Go's runtime. */
struct process_change {
    int32_t pid;
    bool is_gone, has_python;
    struct python_target python;
    struct go_target go;
};

/* A wait whose stack was taken at its end. */
struct ended_wait {
    bool was_preempted;
    bool is_sampled; /* its period is that of the thread's short waits since the last such one */
};

void pipeline_add_ended_wait(struct pipeline *pipeline, const struct raw_sample *sample,
                             struct ended_wait wait);
/* False if the stack came out truncated, or with a gap. */
bool pipeline_add_sample(struct pipeline *pipeline, const struct raw_sample *sample);
void pipeline_add_event(struct pipeline *pipeline, const struct capture_event *event);
/* Takes the members of the event, as in `.kind = CAPTURED_COMM, .origin = origin, .comm = name`. */
#define PIPELINE_ADD(pipeline, ...)                                                                \
    pipeline_add_event(pipeline, &(struct capture_event){__VA_ARGS__})

/* For --switch-events: it only goes into the file. */
void pipeline_add_switch(struct pipeline *pipeline, const struct written_switch *change);

/* False once none is left. Every source takes them all, soon after the events that cause them. */
bool pipeline_take_change(struct pipeline *pipeline, struct process_change *change);
bool pipeline_is_mapped(const struct pipeline *pipeline, int32_t pid, uint64_t address);
/* True for a while after the thread's exit. */
bool pipeline_has_ended(const struct pipeline *pipeline, int32_t tid);

/* The path is borrowed from `line`. Anonymous memory is called "//anon". */
struct mapping_description describe_live_mapping(int32_t pid, const struct proc_mapping *line);
/* For a timer that stops while no target runs. True if the tick is to be dropped: switch_cost.h. */
bool pipeline_takes_as_overrun(struct pipeline *pipeline, const struct raw_sample *tick);
