/* What the walker takes from a thread: its frames, and once for each code object, its names. */
#pragma once

#include "python/layout/layout.h"

#define PYTHON_MOST_FRAMES 1024
#define PYTHON_PIECE_SIZE 2048
#define PYTHON_LONGEST_PART (4U << 20)

/* In place of an instruction: one call of the evaluator runs the frames before this one. */
#define PYTHON_ANCHOR (-2)
#define PYTHON_NOT_STARTED (-1)
/* Also in its place: a subinterpreter's frames end here, and another interpreter's may follow. */
#define PYTHON_STATE_END (-3)
/* In place of a key: frames that could not be reached. */
#define PYTHON_MISSING 0

/*
 * A tail may follow the thread's own frames. It starts with a step, whose key changes with each
 * callback that an event loop runs, and whose address is 1 if a task could not be read. Then come
 * the running task, with the address of its outermost frame, and those that await it, from the
 * inside out. A task's key is that of its name, and its coroutines follow it, outermost first.
 */
#define PYTHON_STEP (-16)
#define PYTHON_TASK (-17)
#define PYTHON_UNNAMED_TASK 2 /* other keys are odd */

struct python_raw_frame {
    /* The code's key. For an anchor, an address in the evaluator's native frame. */
    uint64_t key;
    int32_t instruction; /* in bytes from the start of the bytecode */
    uint32_t address;    /* the low half of the frame's own */
};

enum python_walk_end {
    PYTHON_WALK_ROOT, /* also for a thread that runs no Python */
    PYTHON_WALK_TOO_DEEP,
    PYTHON_WALK_BROKEN,
};

/* Leaf first. Only the first `count` frames need to be passed on. */
struct python_stack {
    uint32_t count;
    uint32_t end;      /* enum python_walk_end */
    uint64_t held_gil; /* the address of the GIL, if the thread holds it; else 0 */
    struct python_raw_frame frames[PYTHON_MOST_FRAMES];
};

enum python_part {
    PYTHON_PART_NAME,
    PYTHON_PART_FILE,
    PYTHON_PART_LINES,
    PYTHON_PART_COUNT,
    /* No data: the code object lies partly in pages that BPF cannot bring in. */
    PYTHON_PART_UNREAD = PYTHON_PART_COUNT,
};

/* A code object's pieces come before the first stack that holds its key. */
struct python_piece_header {
    uint64_t key, address;
    uint32_t pid;
    int32_t first_line;
    uint32_t offset; /* within the part */
    uint16_t size;
    uint8_t part;  /* enum python_part */
    uint8_t width; /* of a character, in bytes; for a line table, the minor version */
};

/* Only the first `header.size` bytes of data are passed on. */
struct python_piece {
    struct python_piece_header header;
    uint8_t data[PYTHON_PIECE_SIZE];
};

/* The search of sys.modules for asyncio's dict of running tasks, and its result. */
struct python_asyncio {
    uint64_t module_keys, modules_searched, current_tasks;
};

/* The state in the main interpreter of a thread that has gone on into another. */
struct python_main_search {
    uint64_t state, next_state;
    uint32_t misses; /* samples since the whole list was last searched in vain */
};

/* Kept for each thread between samples, to spare the search for its state. Starts zeroed. */
struct python_thread {
    uint64_t state, interpreter;
    uint64_t next_state, next_interpreter; /* where a search of the whole lists goes on, or 0 */
    uint32_t misses;                       /* samples in a row that had no frames */
    uint32_t samples_outside_main;         /* see python_find_era */
    struct python_main_search main;
    struct python_asyncio asyncio;
};
