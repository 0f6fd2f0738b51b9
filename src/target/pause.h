/* Holds all threads of a process still for a moment. */
#pragma once

#include "arch/ptrace.h"
#include "base/containers/vec.h"
#include "base/error.h"

struct paused_thread {
    pid_t tid;
    /* False for one that did not stop in time, as in an uninterruptible wait. */
    bool restarts_call;
    bool is_stopped;
    struct thread_registers registers;
};

typedef VEC(struct paused_thread) paused_thread_vec;
typedef void pause_visitor(void *context, const paused_thread_vec *threads);

/* Whether ptrace would be allowed, found without touching the process. */
struct error *pause_check(pid_t id) MUST_CHECK;
/*
 * Calls `visit`, on another thread, while the process is paused. The threads are held by ptrace
 * and sent no signal, so the kernel lets them go however this process ends. A process that was
 * stopped stays so.
 */
struct error *pause_process(pid_t pid, pause_visitor *visit, void *context) MUST_CHECK;
