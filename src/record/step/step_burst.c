/*
 * The thread's path is worked out ahead of it, by the emulator. Where that cannot go on, the code
 * is only read, up to the next branch that depends on the thread's state. The thread is then run to
 * that branch, and the emulator starts again from there.
 */
#include "record/step/step_burst.h"

#include <linux/perf_event.h>

/* These limits bound the time of a burst in code that seldom jumps, or that is not emulated. */
enum { MOST_INSTRUCTIONS = 64 * BURST_DEPTH, MOST_STOPS = BURST_DEPTH / 2 };

struct walk {
    struct burst *burst;
    struct tracee *tracee;
    struct emulator *emulator;
    const struct target_memory *memory;
    uint64_t address;
    bool is_emulating;
    bool thread_is_here;    /* else it is behind `address` */
    uint32_t branches_run;  /* the branches that the thread has really taken */
    uint64_t emulator_end;  /* where the emulator gave up, or 0 */
    unsigned visits_to_end; /* until the thread is there */
    uint64_t window_start;
    size_t window_size;
    uint8_t window[512];
};

static bool decode_next(struct walk *walk, struct instruction *instruction)
{
    uint64_t offset = walk->address - walk->window_start;
    if (offset > walk->window_size || walk->window_size - offset < HOST_LONGEST_INSTRUCTION) {
        walk->window_size =
            memory_read_some(walk->memory, walk->window, sizeof walk->window, walk->address);
        walk->window_start = walk->address;
        offset = 0;
    }
    return arch_of(HOST_MACHINE)
        ->decode(walk->window + offset, walk->window_size - offset, walk->address, instruction);
}

/* How often the thread will come to the walk's address, until it is where the walk is. */
static unsigned visits_ahead(const struct walk *walk)
{
    uint64_t start = walk->tracee->registers.pc + 1;
    unsigned visits = !walk->thread_is_here;
    for (uint32_t i = walk->branches_run; i < walk->burst->count; i++) {
        visits += start <= walk->address && walk->address <= walk->burst->branches[i].from;
        start = walk->burst->branches[i].to;
    }
    return visits;
}

static bool visit(struct walk *walk, uint64_t address, unsigned times)
{
    if (walk->tracee->stops + times > MOST_STOPS)
        return false;
    for (; times; times--)
        if (!tracee_run_to(walk->tracee, address))
            return false;
    return true;
}

/* A breakpoint stops the thread in each pass of a loop, so a detour can save stops. */
static bool catch_up(struct walk *walk)
{
    unsigned visits = visits_ahead(walk);
    if (walk->emulator_end && visits > walk->visits_to_end + 1) {
        if (!visit(walk, walk->emulator_end, walk->visits_to_end))
            return false;
        visits = walk->address != walk->emulator_end;
    }
    if (!visit(walk, walk->address, visits))
        return false;
    walk->thread_is_here = true;
    walk->branches_run = walk->burst->count;
    walk->emulator_end = 0;
    return true;
}

static uint8_t type_of(const struct instruction *instruction)
{
    switch (instruction->flow) {
    case FLOW_JUMP_IF:
        return PERF_BR_COND;
    case FLOW_JUMP:
        return instruction->indirect ? PERF_BR_IND : PERF_BR_UNCOND;
    case FLOW_CALL:
        return instruction->indirect ? PERF_BR_IND_CALL : PERF_BR_CALL;
    default:
        return PERF_BR_RET;
    }
}

/* For the branch at which the thread is stopped. */
static bool foresee(struct walk *walk, struct emulated_step *step)
{
    emulator_start(walk->emulator, walk->tracee->tid, &walk->tracee->registers);
    struct emulated_step emulated;
    walk->is_emulating = emulator_step(walk->emulator, &emulated);
    if (walk->is_emulating) {
        *step = emulated;
        return true;
    }
    const uint8_t *code = walk->window + (walk->address - walk->window_start);
    uint64_t to = step->instruction.target;
    enum branch_outcome outcome =
        thread_foresee(&walk->tracee->registers, &step->instruction, code, &to);
    if (outcome == BRANCH_UNKNOWN ||
        (outcome == BRANCH_THROUGH_MEMORY && !memory_read(walk->memory, &to, sizeof to, to)))
        return false;
    step->is_taken = outcome != BRANCH_NOT_TAKEN;
    if (step->is_taken)
        step->next = to;
    return true;
}

static bool find_step(struct walk *walk, struct emulated_step *step)
{
    if (walk->is_emulating) {
        if (emulator_step(walk->emulator, step))
            return true;
        walk->is_emulating = false;
        walk->emulator_end = walk->address;
        walk->visits_to_end = visits_ahead(walk);
    }
    struct instruction *instruction = &step->instruction;
    if (!decode_next(walk, instruction) || instruction->flow == FLOW_SYSTEM ||
        instruction->moves_flags)
        return false;
    step->is_taken = instruction->flow == FLOW_JUMP || instruction->flow == FLOW_CALL;
    step->next = step->is_taken ? instruction->target : walk->address + instruction->length;
    if (instruction->flow != FLOW_JUMP_IF && instruction->flow != FLOW_RETURN &&
        !instruction->indirect)
        return true;
    return catch_up(walk) && foresee(walk, step);
}

void burst_follow(struct burst *burst, struct tracee *tracee, struct emulator *emulator,
                  const struct target_memory *memory)
{
    struct walk walk = {.burst = burst,
                        .tracee = tracee,
                        .emulator = emulator,
                        .memory = memory,
                        .address = tracee->registers.pc,
                        .is_emulating = true,
                        .thread_is_here = true};
    burst->count = 0;
    emulator_start(emulator, tracee->tid, &tracee->registers);
    struct emulated_step step;
    for (unsigned passed = 0;
         passed < MOST_INSTRUCTIONS && burst->count < BURST_DEPTH && find_step(&walk, &step);
         passed++) {
        if (step.is_taken)
            burst->branches[burst->count++] = (struct taken_branch){
                .from = walk.address, .to = step.next, .type = type_of(&step.instruction)};
        walk.address = step.next;
        walk.thread_is_here = false;
    }
}
