/*
 * The walker's memory, and what it asks of its host: the BPF program, the agent or the recorder.
 * All state lives in this one struct, so that the verifier has none to track through the loops.
 */
#pragma once

#include "arch/host.h"
#include "python/asyncio/module.h"
#include "python/walker/capture.h"

/* Powers of two. */
#define PYTHON_WINDOW_SIZE 1024
#define PYTHON_FRAME_BYTES 8192 /* the window, and after it a page of the data stack */
#define PYTHON_MEMO_PAIRS 512
#define PYTHON_FILE_MEMOS 128
#define PYTHON_LINE_SIZE 256UL
#define PYTHON_LINES 16
#define PYTHON_KNOWN_TYPES 128
#define PYTHON_MOST_LINKS 128 /* tasks and futures, from the running task up */
#define PYTHON_REGISTERS HOST_GENERAL_WORDS
/* In place of the thread pointer of a process's first thread, while that is not known. */
#define PYTHON_FIRST_THREAD 1
/* Lets a word be read at any masked offset. */
#define PYTHON_SLACK 8

/* A code object that has been met before: see walker_memo.h. */
struct python_memo {
    uint64_t address, key, bytecode_copies;
    uint64_t walk;           /* the last in which it was known to hold */
    uint64_t proof;          /* by which a later walk can tell that it still does, or 0 */
    uint64_t described_mark; /* from any walk: it spares a look into the host's large set */
    uint64_t coroutine_flags;
};

struct python_file_memo {
    uint64_t address, walk, hash;
};

struct python_name {
    uint64_t start, rest;
};

struct python_known_type {
    uint64_t key, base;
    uint32_t kind;
};

/* An aligned block of the target's memory, as one walk has read it. */
struct python_line {
    uint64_t address, walk;
    uint8_t bytes[PYTHON_LINE_SIZE];
};

/* For walker_objects.h. */
struct python_lookup_state {
    struct python_name name, wanted;
    uint64_t key_at, value_at, key_step, value_step, left, found; /* of a dict's entries */
    uint64_t type;
    uint32_t kind;
    struct python_known_type types[PYTHON_KNOWN_TYPES];
    struct python_line lines[PYTHON_LINES];
};

/* For walker_tasks.h. */
struct python_task_walk {
    struct {
        uint64_t current, version;
    } context; /* as the thread's state has them */
    struct asyncio_layout layout;
    uint64_t laid_out;       /* the key of the type from which `layout` was worked out */
    uint64_t coroutine_type; /* as this walk has found it, or 0 */
    uint64_t candidate, task, future, next, cells, awaited, group;
    uint32_t root; /* the low half of the address of the running task's outermost frame */
    uint32_t group_end;
    uint32_t cell; /* in which a closure last had its future */
    bool met_unknown;
    uint64_t links[PYTHON_MOST_LINKS];
};

struct python_walker {
    /* Set by the host. `salt` differs between processes, and after an exec. */
    struct python_target target;
    uint64_t thread_pointer, salt;
    uint64_t registers[PYTHON_REGISTERS]; /* the general ones in any order, or zeroes */
    struct python_thread thread;          /* and kept by it for the thread's next sample */
    uint32_t pid;
    uint32_t epoch; /* the recorder's: see python_codes_age */
    /* The thread cannot run during the walk, so what is read of it may be kept for later ones. */
    bool interrupts;
    bool ignores_gil; /* held_gil is of no use without waits, and stays 0 */

    uint64_t walk; /* counts them */
    uint64_t interpreter, state, main_interpreter, interpreters_made;
    uint64_t own_state, own_interpreter; /* the last that named this thread, with frames or not */
    uint64_t frame, base_frame, data_top, data_limit;
    uint64_t cframe, outer_cframe, outer_frame, outer_next;
    uint64_t landmark, steps; /* to notice frames that form a loop */
    uint64_t window_start, window_end, page_start, page_end;
    uint64_t frame_at;   /* where in `window` the frame's bytes are */
    uint64_t data_frame; /* the last one that lay in the data stack */
    uint64_t era;        /* see walker_memo.h */
    uint64_t part_address;
    uint32_t part_left, search_left, groups, registers_tried;
    bool is_unread, is_refused, met_entry;
    bool is_found, has_long_list, has_block;
    bool is_searching;        /* for the thread's state, among those that other threads may free */
    uint32_t coroutine_flags; /* of all the code that this walk has met */

    struct python_lookup_state lookup;
    struct python_task_walk tasks;
    struct python_memo memos[PYTHON_MEMO_PAIRS][2];
    struct python_file_memo files[PYTHON_FILE_MEMOS];
    uint8_t window[PYTHON_FRAME_BYTES + PYTHON_SLACK] __attribute__((aligned(8)));
    uint8_t code[PYTHON_OBJECT_SIZE + PYTHON_SLACK];
    uint8_t object[PYTHON_OBJECT_SIZE + PYTHON_SLACK];
    struct python_piece piece;

    struct python_stack stack; /* the result */
};

/* The host defines these four. A read must survive any address. */
static bool python_host_read(struct python_walker *walker, void *to, uint32_t size, uint64_t from);
/* Passes on the header of walker->piece and `size` bytes of its data. False if there is no room. */
static bool python_host_emit(struct python_walker *walker, uint32_t size);
/* A set of the keys whose pieces were passed on, each marked with the epoch. It may forget. */
static bool python_host_knows(struct python_walker *walker, uint64_t key);
static void python_host_remember(struct python_walker *walker, uint64_t key);

#define PYTHON_INLINE static inline __attribute__((always_inline))

/* A step gets the address of a pointer to the walker, as bpf_loop wants one on the stack. */
enum python_step { PYTHON_GO_ON, PYTHON_STOP };

/*
 * The verifier checks a function that is PYTHON_APART once, and any other anew for each way to it.
 * Such a function returns a number, and must expect a null walker. Calls may nest eight deep.
 */
#ifdef __bpf__
#define PYTHON_APART __attribute__((noinline))
#define PYTHON_REPEAT(most, step, walker)                                                          \
    do {                                                                                           \
        struct python_walker *repeated = (walker);                                                 \
        bpf_loop(most, step, &repeated, 0);                                                        \
    } while (0)
#else
#define PYTHON_APART static
#define PYTHON_REPEAT(most, step, walker)                                                          \
    do {                                                                                           \
        struct python_walker *repeated = (walker);                                                 \
        for (uint64_t nth = 0; nth < (most) && step(nth, &repeated) == PYTHON_GO_ON; nth++)        \
            continue;                                                                              \
    } while (0)
#endif

/* Hides a value from the compiler, which would else drop a bound that the verifier needs. */
PYTHON_INLINE uint64_t python_opaque(uint64_t value)
{
    __asm__ volatile("" : "+r"(value));
    return value;
}

/* The verifier must see that a step returns 0 or 1, which a load or a call does not show. */
PYTHON_INLINE long python_stop_if(bool condition)
{
    return (long)(python_opaque(condition) & PYTHON_STOP);
}

typedef uint64_t __attribute__((may_alias)) python_word;
typedef uint32_t __attribute__((may_alias)) python_half;

/* The aligned member at `offset` of a buffer of `size` bytes. */
#define PYTHON_MEMBER(type, buffer, size, offset)                                                  \
    (*(const type *)((buffer) + (python_opaque(offset) & ((size) - sizeof(type)))))
#define PYTHON_WORD(buffer, offset) PYTHON_MEMBER(python_word, buffer, PYTHON_OBJECT_SIZE, offset)
#define PYTHON_HALF(buffer, offset) PYTHON_MEMBER(python_half, buffer, PYTHON_OBJECT_SIZE, offset)

/* Reads `size` bytes, which may be no more than `most`, a constant. */
PYTHON_INLINE bool python_read(struct python_walker *walker, void *to, uint64_t size, uint64_t most,
                               uint64_t from)
{
    size = python_opaque(size);
    return size <= most && python_host_read(walker, to, size, from);
}

/* 0 if it cannot be read. */
PYTHON_INLINE uint64_t python_read_word(struct python_walker *walker, uint64_t from)
{
    uint64_t word = 0;
    return python_host_read(walker, &word, sizeof word, from) ? word : 0;
}

PYTHON_INLINE uint64_t python_larger(uint64_t left, uint64_t right)
{
    return left > right ? left : right;
}

PYTHON_INLINE uint64_t python_smaller(uint64_t left, uint64_t right)
{
    return left < right ? left : right;
}
