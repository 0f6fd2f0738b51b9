/* What the BPF programs and the recorder tell each other. */
#pragma once

#include "arch/host.h"
#include "python/walker/capture.h"

#define CAPTURE_STACK_LIMIT (128U << 10)
#define CAPTURE_SIGNAL_STACK_LIMIT (32U << 10)
#define CAPTURE_KERNEL_DEPTH 64

/* Fixed before the programs are loaded. */
struct capture_settings {
    uint64_t wake_size;     /* wake the recorder when the ring holds this much */
    uint32_t pid_namespace; /* the inode of the recorder's, or 0 for the machine's own */
    uint32_t follows_all;   /* else only the named tasks, and those that they start */
    uint32_t takes_waits;
    uint32_t cpus; /* the possible ones */
};

/* What the recorder changes as it goes. */
struct capture_controls {
    uint64_t samples_waits_from; /* a wait that began earlier is reported however short it is */
    uint64_t lists_until;        /* if not 0, sleepers are those whose timed wait began by then */
    uint32_t python_epoch;       /* see python_codes_age */
    uint32_t halvings;           /* of the rate: see overload.h */
};

/* Whether an id that the recorder names stands for one thread, or for all of a process's. */
enum { NAMED_THREAD = 1, NAMED_PROCESS = 2 };

struct named_target {
    uint64_t kinds;
    uint64_t named_at; /* a task that started later only has the same id */
};

/* Names an executable. There is no device, on which the kernel and stat do not always agree. */
struct program_key {
    uint64_t inode, size;
};

/* No executable is empty. */
static inline struct program_key key_of_process(uint32_t pid)
{
    return (struct program_key){.inode = pid};
}

enum capture_result {
    CAPTURE_WHOLE,
    CAPTURE_NO_USER_MODE, /* a kernel thread, or a process between two programs */
    CAPTURE_NO_ROOM,
};

/*
 * The user side of the sample that the kernel writes next on this CPU. The stack copies follow,
 * then what unwind/outer/capture.h describes, and then the Python frames. The ring also carries
 * each struct python_piece, whose key is odd, and each struct captured_waking.
 */
struct captured_thread {
    uint64_t zero;
    uint64_t time; /* no later than the sample's */
    uint32_t cpu;  /* for a waking, plus the number of CPUs */
    uint32_t tid;
    uint32_t result;   /* enum capture_result */
    uint32_t halvings; /* the sample stands for two to this power; the rest is for CAPTURE_WHOLE */
    uint32_t python_count, python_end;
    uint64_t held_gil;
    uint64_t cpu_time, clock_read_at; /* see struct thread_clock */
    uint32_t stack_sizes[2];
    uint64_t stack_addresses[2];
    uint64_t outer_size;
    uint64_t registers[HOST_PT_REGS_WORDS];
};

#define CAPTURE_SHORT_SIZE __builtin_offsetof(struct captured_thread, python_count)

#define CAPTURE_WAKING 4 /* no piece has this key */
#define CAPTURE_WAKING_DEPTH 128

/* The end of a wait, which follows the capture of its stack: see wakings.h. */
struct captured_waking {
    uint64_t mark; /* CAPTURE_WAKING */
    uint64_t time;
    uint32_t cpu, pid, tid;
    uint16_t was_preempted;
    uint16_t is_sampled; /* so it stands for other short waits too */
    uint64_t waited;     /* 0 if its start was not seen, and then there is no capture */
    uint64_t kernel_frames[CAPTURE_WAKING_DEPTH]; /* only those in use are sent */
};

/* A thread that is off the CPU, and whose stack has not been taken. */
struct sleeping_thread {
    uint32_t pid, tid;
    uint64_t since; /* 0 if it was asleep when the recording began */
    uint64_t thread_pointer, stack_top;
    uint64_t registers[HOST_PT_REGS_WORDS];
    uint64_t kernel_depth;
    uint64_t kernel_frames[CAPTURE_KERNEL_DEPTH];
};
