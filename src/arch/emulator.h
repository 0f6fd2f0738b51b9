/*
 * Works out what a thread that ptrace holds on the host will do next, without running it. What the
 * thread would write goes into a copy, so the thread and its memory stay as they are.
 */
#pragma once

#include "arch/ptrace.h"

struct emulator;

struct emulated_step {
    struct instruction instruction; /* its length and flow, and whether it is indirect */
    bool is_taken;
    uint64_t next;
};

struct emulator *emulator_create(void);
void emulator_destroy(struct emulator *emulator);
/* Starts from where the thread is stopped. */
void emulator_start(struct emulator *emulator, pid_t tid, const struct thread_registers *registers);
/*
 * Passes one instruction. False if only the thread itself can, as with an atomic or a rare one. The
 * emulator must then be started again.
 */
bool emulator_step(struct emulator *emulator, struct emulated_step *step);
