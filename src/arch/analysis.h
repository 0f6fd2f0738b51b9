/*
 * Unwinds hand-written assembly and linkers' stubs, which have no call frame information. Every
 * path to a return must put the stack right, so any one will do. This follows one, and keeps each
 * register's value in terms of the registers and the memory at the start.
 */
#pragma once

#include "arch/arch.h"

/* Beside the registers: two values that the stack pointer may take, and the number 0. */
enum { BASE_ALIGNED = REGISTER_COUNT, BASE_RELOADED, BASE_ZERO, NO_REGISTER };
enum { PATH_STORE_LIMIT = 24 };
enum { FARTHEST_START = 4096 }; /* bytes before a call at which its function is sought */

struct value {
    enum { UNKNOWN, SUM, LOADED } kind; /* base + offset, or the word there */
    unsigned base;
    int64_t offset;
};

struct code_path {
    const struct arch *arch;
    uint64_t address;
    struct value registers[REGISTER_COUNT];
    struct value reloaded;     /* what BASE_RELOADED stands for */
    struct value at_last_call; /* the stack pointer */
    bool has_aligned;
    struct store {
        struct value place, value;
    } stores[PATH_STORE_LIMIT];
    size_t store_count;
};

struct value value_plus(struct value value, int64_t addend);
struct value path_load(struct code_path *path, struct value place);
void path_store(struct code_path *path, struct value place, struct value value);
void path_set(struct code_path *path, unsigned number, struct value value);
void path_pass_call(struct code_path *path);

/* A jump through the table of a linker's stub counts as a return. */
enum turn { TURN_NONE, TURN_CALL, TURN_FORK, TURN_JUMP, TURN_RETURN, TURN_DEAD_END };

/* Does what the first instruction of `code` does, but for a return, and moves the path past it. */
typedef enum turn instruction_runner(struct code_path *path, struct cursor code, uint64_t *target);

bool analyse_to_return(instruction_runner *run, const struct code_stretch *stretch,
                       uint64_t address, bool is_return_address, struct frame_row *row);
/*
 * For a call in a function that never returns, such as musl's callers of main and of a thread's
 * function. It follows the code from `start` instead, to see how that has made the frame.
 */
bool analyse_from_start(instruction_runner *run, const struct code_stretch *stretch, uint64_t start,
                        uint64_t address, struct frame_row *row);
/* Like analyse_to_return, but only where a few instructions lead straight to the return, so that it
 * cannot err. */
bool analyse_epilogue(instruction_runner *run, const struct code_stretch *function,
                      uint64_t address, struct frame_row *row);
