/*
 * The memory in which the agent of each process sends messages to the recorder:
 *
 *     struct channel | slot 0 | slot 1 | ...         slot: struct slot_header | message | ...
 *
 * A slot goes from SLOT_FREE to a writer's pid, to SLOT_READY, and back. A writer that is stopped
 * or killed thus holds up one slot, where in a ring it would hold up all that came after. A large
 * message runs on into the next slots, which keep the writer's pid until the recorder frees them.
 *
 * The channel is small, since it counts towards each process's `ulimit -v`. Most slots are in a
 * second segment, the overflow, which a writer maps only for the moment that it writes there.
 *
 * A slot gets its sequence number just before it becomes ready. The recorder notes `next_sequence`
 * before it looks, and reads only slots below that, so none comes before one that it relies on.
 */
#pragma once

#include <stdatomic.h>

#include "arch/go_target.h"
#include "arch/host.h"
#include "inject/shared_header.h"
#include "python/walker/capture.h"

/* Holds the address of the shared memory. */
#define CHANNEL_VARIABLE "CORECUT_SAMPLER"
#define CHANNEL_SLOTS 256U
#define OVERFLOW_SLOTS 8192U
/* The extra cache line keeps the starts of the slots out of each other's cache sets. */
#define SLOT_SIZE ((16U << 10) + 64)
#define CHANNEL_HINTS 64U
#define SLOT_FREE 0U
#define SLOT_READY UINT32_MAX
#define SLOT_COMM_SIZE 16
#define MAPPING_NOTES_SIZE 256
#define MAPPING_PATH_SIZE 4096

struct channel_settings {
    uint64_t period;             /* in ns of CPU time */
    uint64_t tick;               /* the ns between two of the kernel's ticks */
    uint32_t stack_size;         /* the most to copy; 0 for only the pc */
    uint32_t unknown_stack_size; /* the same, of a stack whose top is not known */
    int32_t only_pid;            /* if set, that process's first thread alone is sampled */
    bool use_perf_clock, skip_user, skip_kernel, wants_cpu;
    bool recorder_has_seccomp;
    bool reads_sleepers;    /* the recorder needs the mappings of a process that is never sampled */
    uint64_t memory_rate;   /* the mean bytes between two sampled allocations; 0 for none */
    char board_address[32]; /* of the struct block_board */
};

/* What only the recorder can find: an interpreter that exports no symbols, and Go's runtime. */
struct channel_hint {
    _Atomic uint64_t image;
    struct python_target target;
    _Atomic uint64_t go_image;
    struct go_target go;
};

struct channel {
    struct shared_header header;
    struct channel_settings settings;
    _Atomic uint64_t next_sequence, lost_samples, clockless_threads;
    _Atomic uint32_t python_epoch; /* see python_codes_age */
    _Atomic uint32_t next_phase; /* where in its period the next thread starts, in parts of 2^32 */
    struct channel_hint hints[CHANNEL_HINTS]; /* by image */
    _Atomic uint32_t states[CHANNEL_SLOTS + OVERFLOW_SLOTS];
    _Alignas(uint64_t) uint8_t slots[CHANNEL_SLOTS][SLOT_SIZE];
};

struct channel_overflow {
    uint64_t token; /* the header's; in another IPC namespace, the same id is another segment */
    uint8_t slots[OVERFLOW_SLOTS][SLOT_SIZE];
};

struct slot_header {
    uint64_t sequence, time;
    uint64_t image; /* new after each fork and exec */
    int32_t pid, tid, parent_pid;
    uint32_t cpu;
    uint64_t size; /* of the messages */
    char comm[SLOT_COMM_SIZE];
};

enum message_kind {
    MESSAGE_MAPPING,
    MESSAGE_PYTHON_PIECE,
    MESSAGE_SAMPLE,
    MESSAGE_THREAD_END,
    MESSAGE_ALLOCATION, /* in agent/memory/block_board.h */
    /* These carry a struct lifetime_message. */
    MESSAGE_STARTED,
    MESSAGE_EXECUTING,
    MESSAGE_EXITING,
    MESSAGE_REAPED,
};

/* `size` bytes follow, and padding to a multiple of 8. */
struct message_header {
    uint32_t kind, size;
};

struct mapping_message {
    uint64_t start, end, file_offset, device, inode;
    uint32_t notes_size;
    uint8_t notes[MAPPING_NOTES_SIZE]; /* as loaded, for the build id */
    char path[];
};

/* The Python frames follow, then the bytes of each stack, and then what unwind/outer/capture.h
 * describes. */
struct sample_message {
    uint64_t period;
    uint64_t ticked; /* the length of the ticks that `period` stands for; 0 for another clock */
    uint64_t age;    /* with `ticked`: the thread's CPU time since the agent began to sample it */
    struct registers registers;
    struct {
        uint64_t address, size;
    } stacks[2];
    uint64_t outer_size;
    uint64_t held_gil;
    uint32_t python_count, python_end;
    uint32_t has_python;
    /* With `ticked`: whether it slept since its last sample, and wakes in step with the tick. */
    uint8_t has_slept, is_in_step;
};

/* A reading of a process's CPU clock, where the time in which it can be sampled begins or ends. */
struct lifetime_message {
    uint64_t cpu_time;      /* MESSAGE_REAPED: the child's, with that of its own children */
    uint64_t children_time; /* MESSAGE_EXITING: of those that it has reaped */
    uint64_t pc;            /* of the function that stands for the start or the exit */
    int32_t child_pid;      /* MESSAGE_REAPED */
    uint32_t is_leaving;    /* MESSAGE_EXECUTING: the agent will not be in the next program */
};

static inline struct slot_header *channel_slot(struct channel *channel,
                                               struct channel_overflow *overflow, uint32_t index)
{
    return (struct slot_header *)(index < CHANNEL_SLOTS ? channel->slots[index]
                                                        : overflow->slots[index - CHANNEL_SLOTS]);
}

/* How many slots messages of this size take. */
static inline uint32_t slots_for(uint64_t size)
{
    return (sizeof(struct slot_header) + size + SLOT_SIZE - 1) / SLOT_SIZE;
}
