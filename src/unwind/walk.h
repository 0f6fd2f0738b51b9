/* One stack while it is being unwound, for this folder alone. */
#pragma once

#include "unwind/machine.h"

enum { RECENT_CODE_COUNT = 4 };

#define MACHINE_REGISTER(machine, role) (machine)->registers.values[(machine)->arch->role]

/* One frame, with what it takes to leave it. */
struct position {
    struct machine machine;
    bool is_return_address;
    bool keeps_frame_pointer; /* as the undescribed code that it called has shown */
    struct rule rule;
};

struct walk {
    struct rule_cache *cache;
    const struct unwind_input *input;
    struct loaded_code recent[RECENT_CODE_COUNT];
    unsigned lookups, switches;
    size_t prefetched; /* bytes of the first stack */
    uint64_t lowest_sp;
    /* Where the goroutine waits for the frames on the thread's own stack; 0 if not known. */
    uint64_t goroutine_sp;
    bool has_left_goroutine; /* a frame of Go's scheduler was passed */
};

/* How a step ended: with a caller, or as one of enum unwind_end. */
enum { STEP_TAKEN = -1 };

/* unwind.c */
/* NULL where no code is mapped. The result lasts until the next call on `walk`. */
const struct loaded_code *walk_find_code(struct walk *walk, uint64_t address);
uint64_t walk_without_signature(struct walk *walk, uint64_t address);
void walk_find_rule(struct walk *walk, struct position *position, unsigned use);
/* Sets `*cfa` if it gets that far. */
int walk_step_by_rule(struct walk *walk, struct position *callee, struct position *caller,
                      uint64_t *cfa);
/* Counts a change of stacks, which may lead anywhere. False once there have been too many. */
bool walk_switch_stacks(struct walk *walk);

/* frame_pointers.c */
/* What the instruction before a return address calls by name, or 0. */
uint64_t direct_callee(struct walk *walk, uint64_t return_address);
bool starts_function_of(struct walk *walk, uint64_t start, uint64_t pc);
/*
 * Where calls push nothing, a link may lie anywhere in its frame, so it does not tell the caller's
 * SP. The caller's rule does, since that says where its own link is. Sets the SP, and returns it.
 */
uint64_t place_by_link(const struct walk *walk, struct position *caller);
/* Goes where the frame pointer leads, without asking whose it is. */
bool follow_link(struct walk *walk, const struct position *callee, struct position *caller,
                 uint64_t *cfa);
/* For a frame whose rule ended in `failure`, which is the result if the link is of no help. */
int step_by_frame_pointer(struct walk *walk, const struct position *callee, struct position *caller,
                          int failure, struct native_frame *frame);

/*
 * The kernel follows a link that points at itself up to its limit, and does not say where links
 * lie. That shows as a function that seems to call itself, at a call of some other one.
 */
void cut_where_chain_loops(struct walk *walk, native_frame_vec *frames, size_t first);

/* missing_registers.c */
/* Fills in a register that the frame's rule needs and that is not known, if the stack shows it. */
void find_missing_registers(struct walk *walk, struct position *position);

/* go.c */
/* For a rule whose role is GO_SWITCHES or a later one. */
int step_across_go_stacks(struct walk *walk, struct position *callee, struct position *caller,
                          struct native_frame *frame);
