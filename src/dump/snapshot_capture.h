/* The part of a snapshot that must be read from the live process. Nothing is named yet. */
#pragma once

#include "dump/snapshot.h"
#include "record/mixed_stack.h"
#include "sys/proc.h"

struct captured_state {
    struct proc_status status;
    struct buffer kernel_stack; /* the text of /proc/TID/stack, which only root may read */
    struct buffer python_name;
    enum gil_relation gil;
    uint64_t thread_pointer; /* or 0 */
    bool is_present;         /* it was still there at the pause */
    bool has_user_state;
    struct user_state user; /* owns its stacks and frames */
    struct map locals;      /* of python_local_vec, by a raw frame's address */
};

/* Set the first members and zero the rest. */
struct snapshot_capture {
    pid_t pid;
    pid_t live_tid;                /* through which to read: the first thread may have ended */
    struct python_process *python; /* or NULL */
    struct python_codes *codes;
    struct task_tree *tasks;
    struct string_table *task_names;
    struct string_table *local_strings; /* NULL unless locals are asked for */

    struct map threads;     /* of struct captured_state, by tid */
    struct map task_locals; /* of python_local_vec, by the index of a task's raw frame */
    struct proc_maps maps;
};

struct error *snapshot_capture_run(struct snapshot_capture *capture) MUST_CHECK;
/* Frees a map of python_local_vec. */
void locals_map_deinit(struct map *locals);
void snapshot_capture_deinit(struct snapshot_capture *capture);
