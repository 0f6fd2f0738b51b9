/* Follows a held thread through its next taken branches. */
#pragma once

#include "arch/emulator.h"
#include "record/step/step_tracee.h"
#include "target/memory.h"

enum { BURST_DEPTH = 512 };

struct taken_branch {
    uint64_t from, to;
    uint8_t type; /* PERF_BR_* */
};

struct burst {
    uint32_t count;
    struct taken_branch branches[BURST_DEPTH]; /* oldest first */
};

/* Ends early at a system call or a signal. */
void burst_follow(struct burst *burst, struct tracee *tracee, struct emulator *emulator,
                  const struct target_memory *memory);
