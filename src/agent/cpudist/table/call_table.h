/*
 * The shared memory in which every timed process keeps its counts, so that they outlive it.
 *
 *     table ─┬─ functions, by hash: one for each file, name and line, whichever process ran it
 *             └─ slots, one for each live thread ─┬─ rows, by function ── octaves of buckets
 *                                                 └─ chunks of open calls
 *
 * Parts are handed out once and never freed, and refer to each other by offset; 0 is none. A slot
 * has one writer at a time, so counting needs no atomics. A new thread takes over the slot of a
 * dead one and adds to its rows, so the size does not follow the number of threads or processes.
 */
#pragma once

#include <pthread.h>
#include <stddef.h>

#include "inject/shared_header.h"
#include "model/durations.h"

/* Holds the address of the shared memory. */
#define CPUDIST_VARIABLE "CORECUT_CPUDIST"
/* For attaching, the agent is an extension module, and its file's name ends in the address. */
#define CPUDIST_MODULE "corecut_cpudist"
/* The file of the functions that the agent times to learn its own cost. */
#define CPUDIST_CALIBRATION_FILE "<corecut calibration>"

enum {
    TABLE_ALIGNMENT = 64,
    TABLE_HASH_SIZE = 8192,
    TABLE_PAGE_ROWS = 256,
    TABLE_PAGES = 1024,
    TABLE_CHUNK_CALLS = 63,
    TABLE_PATTERNS_SIZE = 4096,
    TABLE_LONGEST_TEXT = 16384,
    TABLE_EXAMPLES = 5,
    TABLE_NOTE_SIZE = 200,
    TABLE_BUILDS = 32,
};

typedef uint32_t table_offset;

struct call_table_function {
    table_offset next;
    uint32_t number, line;
    uint16_t file_size, name_size; /* each with its NUL */
    uint16_t import_length;        /* of the end of the file's path that it was imported by, or 0 */
    uint16_t is_incomplete;        /* some of its calls found no room */
    char text[];                   /* the file, then the name */
};

struct call_table_durations {
    uint64_t total, longest;
    table_offset octaves[DURATION_OCTAVES]; /* each is uint64_t[DURATION_STEPS] */
};

struct call_table_row {
    table_offset function;
    uint32_t unfinished;
    struct call_table_durations exclusive, inclusive;
};

struct open_call {
    table_offset row;    /* 0 while this one is free */
    table_offset caller; /* or the next free one */
    int64_t exclusive;   /* starts at minus the hook's cost */
    uint64_t callees;
    uint64_t code; /* the code object's address, and perhaps CALL_IS_PARKED */
};

/* Marks the innermost call of a greenlet that is not running. */
enum { CALL_IS_PARKED = 1 };

struct call_table_chunk {
    table_offset next;
    _Alignas(32) struct open_call calls[TABLE_CHUNK_CALLS];
};

struct thread_slot {
    /* Robust, so the kernel lets go of it when the thread dies or the process calls exec. */
    union {
        pthread_mutex_t mutex;
        uint32_t words[2];
    } owner;
    uint32_t is_musls; /* that mutex, whose futex is then its second word */
    table_offset next, chunks, innermost;
    int32_t pid, tid;
    uint64_t pid_namespace;
    uint64_t counted_until; /* the thread's clock at its last event */
    /* The same clock as corecut last saw it, which tells how long a killed call went on. */
    uint64_t seen_at;
    int32_t seen_tid;
    uint32_t is_retired;             /* its thread is gone, but others still write its rows */
    table_offset pages[TABLE_PAGES]; /* each is table_offset[TABLE_PAGE_ROWS] */
};

static inline bool thread_slot_is_held(const struct thread_slot *slot)
{
    return robust_futex_is_held(&slot->owner.words[slot->is_musls & 1]);
}

/* The interpreter takes different short cuts for these, which the hook spoils differently. */
enum call_kind { CALL_START, CALL_RESUMPTION, CALL_KINDS };

/* What the hook adds to a call's own time, and to its caller's. */
struct hook_cost {
    uint32_t callee, caller;
};

struct call_table {
    struct shared_header header;
    uint64_t size;
    uint64_t ticks_per_cycle; /* times 2^32 */
    uint32_t counts_wall_time;
    /* Each pattern ends in NUL, and an empty one ends the list. */
    char file_patterns[TABLE_PATTERNS_SIZE], name_patterns[TABLE_PATTERNS_SIZE];

    /* The agents write the rest. */
    uint64_t used;
    uint32_t function_count;
    table_offset slots;
    table_offset functions[TABLE_HASH_SIZE];
    struct hook_cost costs[TABLE_BUILDS][CALL_KINDS];

    uint32_t was_loaded, hooks_set, hooks_removed;
    uint32_t saw_request_to_detach; /* any timed call may also remove the hook */
    uint32_t hook_was_replaced, saw_subinterpreter, was_too_deep, met_address_limit;
    uint64_t calls_out_of_order, calls_left_out;
    uint32_t example_count;
    char examples[TABLE_EXAMPLES][TABLE_NOTE_SIZE]; /* of functions that found no room */
    char refusal[TABLE_NOTE_SIZE];                  /* why an interpreter was not timed */
    /* The first programs that were started and cannot load the agent: "PATH is set-user-ID". */
    uint32_t obstacle_count;
    char obstacles[TABLE_EXAMPLES][TABLE_NOTE_SIZE];
    uint32_t doubted_tracers; /* took the place of the agent's in greenlet, and never called it */
};

/* Each segment is much larger than the last, so that they reach 4 GB. */
static inline size_t call_table_segment_start(unsigned segment, size_t table_size)
{
    size_t start = segment ? (size_t)1 << (19 + 2 * segment) : 0;
    return start < table_size ? start : table_size;
}

static inline size_t call_table_segment_size(unsigned segment, size_t table_size)
{
    return call_table_segment_start(segment + 1, table_size) -
           call_table_segment_start(segment, table_size);
}

/* Any timed process can write anything here, so a reader follows offsets through a view. */
struct call_table_view {
    struct call_table *table;
    size_t size;
    size_t steps_left; /* ends a walk that runs in circles */
};

struct call_table_view call_table_view_of(struct call_table *table, size_t size);
/* NULL for 0, for a part that is out of bounds or misaligned, and when the steps are used up. */
void *call_table_follow_aligned(struct call_table_view *view, table_offset offset, size_t size,
                                size_t alignment);

static inline void *call_table_follow(struct call_table_view *view, table_offset offset,
                                      size_t size)
{
    return call_table_follow_aligned(view, offset, size, sizeof(uint64_t));
}

#define call_table_for_each(type, part, view, first)                                               \
    for (type *part = call_table_follow_aligned(view, first, sizeof(type), _Alignof(type)); part;  \
         part = call_table_follow_aligned(view, part->next, sizeof(type), _Alignof(type)))

typedef void open_call_visitor(void *context, table_offset function, uint64_t exclusive,
                               uint64_t inclusive);

/* Visits the slot's calls in progress, with their times so far. */
void call_table_visit_open_calls(struct call_table_view *view, const struct thread_slot *slot,
                                 open_call_visitor *visit, void *context);
