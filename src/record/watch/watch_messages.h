/* What the watcher, which looks at threads from outside, tells the recorder through a socket. */
#pragma once

#include "arch/host.h"
#include "python/walker/capture.h"

enum watch_kind {
    WATCH_PIECE,   /* a struct python_piece follows */
    WATCH_MAPPING, /* a struct proc_mapping follows, and then its path */
    WATCH_FORK,
    WATCH_EXEC,
    WATCH_RUNS,    /* a struct watched_stack follows, which stands for `weight` of CPU time */
    WATCH_SLEEPS,  /* the same, for the last `weight` and until the thread is said to have woken */
    WATCH_WOKE,    /* `time` is when it was last seen asleep */
    WATCH_DELAYED, /* it was preempted for `weight` */
    WATCH_GONE,
    WATCH_REFUSED, /* the process can no longer be read or held */
    WATCH_READY,   /* for a block: the first message, once the interpreters have been found */
};

/* `size` bytes follow, and padding to a multiple of 8. */
struct watch_message {
    uint32_t kind, size;
    int32_t pid, tid, parent_pid;
    uint32_t cpu;
    uint64_t time, weight;
    char comm[16];
};

/* The start of a struct python_stack follows, then the bytes of the thread's stack, and then what
 * unwind/outer/capture.h describes. */
struct watched_stack {
    struct registers registers;
    uint64_t address, size, outer_size;
    uint64_t python_size; /* 0 without an interpreter */
};
