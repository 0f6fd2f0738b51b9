/*
 * Samples a paced loop: a thread that wakes in step with the tick, so that each tick finds it at
 * the same place. Only a wall-clock timer can fire between ticks, and its signal would cut a system
 * call short. So the timer runs only while the thread is in its own code:
 *
 *   - The wrappers of waits and of I/O stop it before the call, and set it again afterwards.
 *   - Any other call is trapped (dispatch.h). If it cannot block, it is made with signals blocked.
 *     Otherwise the timer stops, and the other clocks sample the thread until the next wrapper.
 *
 * Samples fall due by the thread's CPU clock, so time in a call goes to the stack that made it.
 */
#pragma once

#include "agent/sampler/clocks/clocks.h"
#include "agent/sampler/pace/dispatch.h"

enum { PACE_PHASES = 32 };

enum pace_state {
    PACE_OFF, /* the other clocks sample the thread */
    PACE_IN_OWN_CODE,
    PACE_IN_CALL,
};

/* One for each thread. Zero it. */
struct pace {
    uint64_t last_waking, wakings;
    int32_t phases[PACE_PHASES]; /* of the latest wakings, in ns since a multiple of the tick */
    int score;                   /* grows while they repeat more than by chance */
    /* The waking, CPU time and perf clock's charges at which it first seemed in step. Or zeroes. */
    struct {
        uint64_t waking, cpu_time, perf_charged;
    } onset;
    bool is_paced;
    uint64_t cost; /* of the calls since the last waking, in trapped calls */

    volatile enum pace_state state;
    struct dispatch dispatch;
    bool has_timer;
    int timer;
    uint64_t due;  /* on the thread's CPU clock */
    int64_t delay; /* the CPU time until then, kept while the state is PACE_OFF */
    int64_t shift; /* of `due` from the middle of its period */
};

struct sampled_thread;

/* Call this once, before the others. */
void pace_prepare(void);

/* Leaves the calling thread to the other clocks, as before calling libc with signals blocked. */
void pace_hand_over(void);

/*
 * For the wrappers. `wait_began` is on the monotonic clock, or 0 for a call that is no wait. If the
 * second returns true, it has blocked signals: go back to `mask`.
 */
void pace_before_call(struct sampled_thread *thread);
bool pace_after_call(struct sampled_thread *thread, uint64_t wait_began, uint64_t *mask);

/* True if the thread wakes in step with the tick, whether or not the timer can be used. */
bool pace_is_in_step(const struct pace *pace);

/* The rest are for the calling thread, with signals blocked. */
void pace_stop(struct pace *pace);
bool is_pace_signal(const siginfo_t *info);
/* What to charge for such a signal. Call pace_set_timer once the sample is taken. */
struct charge pace_charge(struct pace *pace);
void pace_set_timer(struct pace *pace);
/* At a signal of the other clocks: true if its time is sampled here, and must not be there. */
bool pace_has_charged(struct pace *pace);
