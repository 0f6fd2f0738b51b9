/*
 * The stepping is done by a process in a group of its own. However the recorder is stopped or
 * killed, that process ends its burst and lets the thread go.
 */
#pragma once

#include "record/options.h"
#include "record/step/step_burst.h"

/* What it sends to the recorder, one a packet. */
struct step_message {
    enum {
        STEP_READY,
        STEP_BURST,
        STEP_REFUSED,
        STEP_IGNORES_TRAPS,
        STEP_32_BIT,
        STEP_THREAD_GONE
    } kind;
    int error; /* of STEP_REFUSED */
    int32_t pid, tid, cpu;
    uint64_t time, image, ip; /* as the burst began */
    uint64_t user_ns;         /* that the bursts so far stand for */
    uint64_t period_ns;       /* that this one stands for */
    struct burst burst;
};

/*
 * Runs in the forked process. It starts at the first packet, and ends when the socket is shut.
 * `tracee` is memory shared with the recorder, which tidies up after a death in mid-burst.
 */
void step_process_run(int socket, const struct record_options *options, pid_t command,
                      uint64_t period_ns, struct tracee *tracee) __attribute__((noreturn));
