/*
 * When a thread is sampled, and for how much CPU time.
 *
 * A CPU timer signals each scheduler tick that finds the thread running, also inside the kernel:
 * the signal then waits for the return, so it meets the stack that made the system call and never
 * interrupts one. Ticks come only 100 to 1,000 times a second. Where perf events are allowed, a
 * perf clock therefore takes over the time in user mode, the only time that it may see.
 *
 * A perf clock starts with a whole period, which a short thread never sees the end of. So a thread
 * begins with one that fires once, after a part of a period, and only then gets the steady one.
 * That one's period changes every few samples, so that it cannot stay in step with a loop.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "agent/common/libc.h"
#include "base/dither.h"

/*
 * libc keeps this signal for cancelling threads. It lets no program block it, wait for it or
 * handle it, so every signal that a program can use stays its own.
 */
#define SAMPLING_SIGNAL (libc_is_musl() ? 33 : 32)

/* What a sample stands for, in ns. */
struct charge {
    uint64_t period;
    uint64_t ticked; /* the plain length of its ticks, or 0 if another clock took it */
    bool has_slept;  /* since the last sample that a tick took */
};

struct thread_clocks {
    bool has_timer;
    bool awaits_perf; /* a perf clock is due at `perf_due`, and will be opened at the first tick */
    int32_t tid;
    int timer;
    void *perf_page; /* holds the event, so that no descriptor has to stay open */
    size_t perf_size;
    /* On the exact CPU clock: when a perf clock that fires once was set, and is due. Or zeroes. */
    uint64_t perf_set, perf_due;
    struct dither dither; /* of the steady perf clock */
    uint64_t first_delay, perf_charged;
    uint64_t ticked_user, ticked_kernel;
    uint64_t started, last_tick; /* on the exact CPU clock */
    int64_t unticked;            /* how far that clock is ahead of what the ticks were charged */
    struct charge owed;          /* ticks that make no whole period yet; starts at a random part */
    long sleeps;
    bool has_backlog;
};

/*
 * For the calling thread, with signals blocked. Starting forgets any earlier clocks, which a fork
 * does not pass on.
 */
bool clocks_start(struct thread_clocks *clocks);
void clocks_stop(struct thread_clocks *clocks);
/* Before the clocks of a thread that is ending are stopped. */
void clocks_note_thread_end(const struct thread_clocks *clocks);

/* A timer that sends the thread the sampling signal, with `value`. */
bool clocks_create_timer(const struct thread_clocks *clocks, clockid_t clock, int value,
                         int *timer);
/* Another clock takes over for a while, and the ticks are not to make up for that time. */
void clocks_forget_ticks(struct thread_clocks *clocks);

bool is_clock_signal(const siginfo_t *info);
/* What to charge to the interrupted stack. With a period of 0, no sample is due. */
struct charge clocks_charge(struct thread_clocks *clocks, const siginfo_t *info);
/*
 * At the end of the handler. Signals that fell due in it take no sample, or a slow sample would
 * starve the program, and the kernel would end it with SIGIO once their queue is full.
 */
void clocks_note_backlog(struct thread_clocks *clocks);
