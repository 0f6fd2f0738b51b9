/* Reads processes and threads from /proc. Any of them may end at any moment. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/containers/vec.h"
#include "base/error.h"

enum { COMM_SIZE = 64 }; /* kernel workers have longer names than the usual 15 bytes */

/* Fails if /proc is that of another PID namespace, where our ids name other processes. */
struct error *proc_check_own(void) MUST_CHECK;
/* Appends /proc/PID/NAME. If the process is gone, the error says so and carries ESRCH. */
struct error *proc_read(pid_t pid, const char *name, struct buffer *content) MUST_CHECK;
/* The latest id that the kernel has given to any thread, or 0. */
pid_t proc_last_id(void);
/* Both append ids in rising order. */
void proc_list_processes(u32_vec *pids);
struct error *proc_list_threads(pid_t pid, u32_vec *tids) MUST_CHECK;
/* Appends the processes that one thread has started. It needs CONFIG_PROC_CHILDREN. */
void proc_list_children(pid_t pid, pid_t tid, u32_vec *pids);
void proc_list_children_of_all_threads(pid_t pid, u32_vec *pids);
/* Appends the ids of -p or -t, such as "12,34", each of which must be alive. */
struct error *proc_parse_ids(const char *text, u32_vec *ids) MUST_CHECK;
struct error *proc_error_gone(pid_t pid) MAKES_ERROR;

/* A thread's line in /proc/PID/task/TID/stat. */
struct proc_stat {
    char comm[COMM_SIZE];
    char state; /* R, S, D, T, Z... */
    bool is_kernel_thread, is_exiting, ignores_traps;
    bool is_fork;                                              /* it has not called exec */
    uint32_t pending_signals, blocked_signals, caught_signals; /* bit 0 is signal 1 */
    int cpu;                                                   /* on which it last ran */
    pid_t parent_pid;
    uint64_t user_ns;
    uint64_t children_ns; /* the CPU time of those that its process has reaped */
    uint64_t start_ns;    /* by CLOCK_BOOTTIME */
    uint64_t stack_start; /* the top of the first thread's frames */
    uint64_t image;       /* changes with an exec */
};

/* Leaves `stat` as it is if the thread is gone or hidden. */
bool proc_read_stat(pid_t pid, pid_t tid, struct proc_stat *stat);
/* The unit in which the kernel gives those times. */
uint64_t proc_tick_ns(void);

/* The same, with what /proc/TID/status adds. */
struct proc_status {
    struct proc_stat stat;
    pid_t pid;
    pid_t inner_pid, inner_tid; /* as its own PID namespace numbers them */
    pid_t tracer_pid;           /* or 0 */
    uid_t uid;                  /* effective */
    uint64_t voluntary_switches, involuntary_switches;
    uint64_t deliverable_signals, handled_signals; /* bit 0 is signal 1 */
};

/* These take a thread's id as well as a process's. */
struct error *proc_read_status(pid_t tid, struct proc_status *status) MUST_CHECK;
bool proc_read_comm(pid_t tid, char comm[COMM_SIZE]);
/* False from the moment that the thread begins to exit. */
bool proc_is_running_code(pid_t tid);
/* False for a zombie, too. */
bool proc_is_alive(pid_t tid);
bool proc_any_is_alive(const u32_vec *tids);

/* Where a thread is blocked, from /proc/PID/task/TID/syscall. */
struct proc_call {
    int64_t number; /* negative outside a system call, as in a page fault */
    uint64_t arguments[6];
    uint64_t sp, pc;
};

/* Returns an errno, which is EBUSY if the thread runs or is ready to. It needs ptrace's rights. */
int proc_read_call(pid_t pid, pid_t tid, struct proc_call *call);

/* In bytes. Zeroes for a process that has ended. */
struct proc_memory {
    uint64_t resident, anonymous;
};

struct proc_memory proc_read_memory(pid_t pid);
/* The bytes of a range that are resident or swapped. It stops after 4 GB in a row that are not. */
bool proc_count_touched(pid_t pid, uint64_t start, uint64_t size, uint64_t *bytes);

struct proc_mapping {
    uint64_t start, end, file_offset, inode;
    uint32_t major, minor;
    bool readable, writable, executable, shared;
    bool deleted;     /* " (deleted)" has been taken off the path */
    const char *path; /* "" for anonymous memory */
};

struct proc_maps {
    VEC(struct proc_mapping) mappings;
    struct buffer text;
};

/* Replaces what `maps` held. A zeroed one is empty. */
struct error *proc_read_maps(pid_t pid, struct proc_maps *maps) MUST_CHECK;
void proc_maps_deinit(struct proc_maps *maps);

struct proc_namespace {
    uint64_t device, inode;
};

/* `kind` is "mnt", "pid", "net" and so on. A pid of 0 is this process. Zeroes if unknown. */
struct proc_namespace proc_namespace_of(pid_t pid, const char *kind);

/* The number in a file such as /proc/sys/kernel/perf_event_paranoid, or `otherwise`. */
int64_t read_number_file(const char *path, int64_t otherwise);
