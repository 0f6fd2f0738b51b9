/* The processes and threads that are being recorded: their names, mappings and interpreters. */
#pragma once

#include "base/observer.h"
#include "record/feed.h"
#include "record/stalls/stall_watch.h"
#include "record/thread_names.h"

/* In place of an index into the Python functions: the leaf of a thread that waits for the GIL. */
#define GIL_WAIT_FUNCTION UINT32_MAX

/* What the current segment already holds of a process. */
struct written_space {
    uint64_t segment;
    uint64_t time;                  /* of the latest mapping or name */
    struct map mappings, addresses; /* sets: of start addresses, and of frames */
    bool has_python;
};

struct traced_process {
    int32_t pid;
    uint32_t thread_count;
    struct address_space *space;
    struct python_process *python; /* NULL without an interpreter */
    struct go_target go;
    bool needs_reading; /* from /proc */
    bool may_be_in_exec;
    struct python_thread_names thread_names;
    struct written_space written;
};

/* A stack that is being charged with off-CPU time. */
struct blocked_stack {
    struct raw_sample sample; /* its time is when the charge began; it points at nothing */
    u64_vec kernel_frames;
    mixed_frame_vec frames;
    /* The thread's own clock as it last left the CPU, and when it came back; 0 if not known. */
    uint64_t cpu_time, resumed_at;
    uint64_t step;         /* see loop_step.h */
    uint64_t sampled_step; /* that of the last wait that stood for others */
    int64_t excess;        /* CPU time that the kernel charged it during what seemed to be waits */
};

struct traced_thread {
    int32_t tid;
    struct traced_process *process;
    char comm[PERFDATA_COMM_SIZE];
    uint64_t comm_segment; /* the one to which `comm` was last written; 0 for none */
    uint64_t ended_at;     /* it is kept a while longer, as the end of an exit is still sampled */
    struct thread_name name;
    bool is_blocked;
    struct blocked_stack blocked;
    struct stall_watch stall;
};

struct traced_binary {
    struct embedded_binary description; /* owns the path; that is NULL until it is mapped */
    struct python_interpreter *interpreter;
    bool is_examined, has_go;
};

struct task_table {
    struct process_table spaces;
    struct map processes, threads;
    VEC(struct traced_binary) binaries; /* by index */
    struct stack_mixer mixer;
    u32_vec changed;           /* the pids that pipeline_take_change has yet to hand out */
    uint64_t names_paid_until; /* no thread's name is read before this time */
    bool met_unknown_task;
    const struct observer *observer;
};

void task_table_init(struct task_table *tasks, const struct observer *observer);
void task_table_deinit(struct task_table *tasks);

/* These two make what is unknown, from /proc as far as they can. */
struct traced_thread *tasks_thread(struct task_table *tasks, int32_t pid, int32_t tid);
void tasks_read_process(struct task_table *tasks, int32_t pid);

void tasks_map(struct task_table *tasks, const struct mapping_description *mapping);
struct traced_thread *tasks_exec(struct task_table *tasks, int32_t pid, int32_t tid);
void tasks_fork(struct task_table *tasks, int32_t pid, int32_t tid, int32_t parent_pid,
                int32_t parent_tid);
/* Frees what ended before `time`, and Python code that no longer runs. For once a second. */
void tasks_sweep(struct task_table *tasks, uint64_t time);
/* Lets go of files that nothing maps any more. No address may be waiting for its name. */
void tasks_close_unmapped(struct task_table *tasks);
/* Between two segments: forgets functions and binaries that are gone, and renumbers the rest. */
void tasks_compact(struct task_table *tasks, const python_function_references *held);

void thread_set_comm(struct traced_thread *thread, const char *comm);
void written_space_clear(struct written_space *written);
/* How an MMAP2 record describes `binary`. The path is borrowed from `mapping`. */
struct embedded_binary describe_binary(const struct binary *binary,
                                       const struct mapping_description *mapping);
