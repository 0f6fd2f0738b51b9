/*
 * One thread, held with ptrace for the length of a burst. Its code is never written to: it is
 * stopped by a debug register, which belongs to that thread alone, or by the trap flag. The
 * register is a trigger's or, where perf events are refused, set through ptrace.
 *
 * The caller must be a thread with no children and one tracee, in which SIGALRM ends a wait. It
 * must end after tracee_release: only that lets go of a running tracee without interrupting it.
 */
#pragma once

#include <sched.h>
#include <sys/ptrace.h>

#include "arch/ptrace.h"
#include "record/step/step_threads.h"

struct tracee {
    pid_t tid;
    struct thread_registers registers; /* as of the last stop */
    bool is_held;
    bool is_left_running; /* it was never caught, and stays traced until the caller ends */
    bool can_advance;     /* false once a signal, a system call or its end has come between */
    unsigned stops;       /* since it was caught; they are what makes a burst costly */

    /* What tracee_release must pass on or put back. */
    int pending_signal;
    int trigger; /* the descriptor of the breakpoint, or -1 */
    uint64_t breakpoint, signal_mask;
    bool changed_mask, is_pinned;
    cpu_set_t own_cpus, burst_cpus;
};

/* Stops a thread. Returns 0 or an errno. Call tracee_release either way. */
int tracee_hold(struct tracee *tracee, const struct stepped_thread *thread);
/* Runs at least one instruction, and then up to `address`. False if anything else comes first. */
bool tracee_run_to(struct tracee *tracee, uint64_t address);
void tracee_release(struct tracee *tracee);
/* The part of tracee_release that another process can do, should the caller die. */
void tracee_restore_cpus(const struct tracee *tracee);
