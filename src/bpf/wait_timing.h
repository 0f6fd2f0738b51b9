/* Times a thread's waits at its context switches, and chooses those whose stacks are taken. */
#pragma once

#include "bpf/kernel_types.h"
#include "bpf/messages.h"

/* As in record/switch_cost.h: a longer time is not from a switch, but stolen by a hypervisor. */
#define LONGEST_SWITCH 50000L
/* A power of two, of about a millisecond. */
#define WAIT_STRIDE (1UL << 20)

struct wait_timer {
    uint64_t left_at;                        /* 0 while the thread runs */
    uint64_t woke_at, cpu_time, preemptions; /* at its last waking */
    int64_t excess;                          /* see struct blocked_stack */
    uint64_t stride, strode;                 /* of short waits, from one sample to the next */
    uint64_t listed; /* the start of the last wait that the recorder was told of while it went on */
};

/*
 * The kernel starts a thread's clock some microseconds before the switch. That time is sampled as
 * CPU time, so it comes off the next wait.
 */
static __always_inline uint64_t length_of_wait(struct wait_timer *timer, uint64_t now,
                                               uint64_t cpu_time)
{
    int64_t excess = (int64_t)(cpu_time - timer->cpu_time - (timer->left_at - timer->woke_at));
    if (timer->woke_at)
        timer->excess += excess > LONGEST_SWITCH    ? LONGEST_SWITCH
                         : excess < -LONGEST_SWITCH ? -LONGEST_SWITCH
                                                    : excess;
    int64_t waited = (int64_t)(now - timer->left_at);
    int64_t settled = timer->excess < waited ? timer->excess : waited - 1;
    timer->excess -= settled;
    return waited - settled;
}

/*
 * Short waits are laid end to end, and the one that completes a stride stands for the whole of it.
 * Strides vary, so that they cannot fall in step with the program. Returns 0 for any other wait.
 */
static __always_inline uint64_t weight_of_short_wait(struct wait_timer *timer, uint64_t waited)
{
    /* A thread starts anywhere in its first stride, or one that ends soon would never count. */
    if (!timer->stride) {
        timer->stride = WAIT_STRIDE * 3 / 2;
        timer->strode = bpf_get_prandom_u32() % (WAIT_STRIDE * 3 / 2);
    }
    uint64_t stride = timer->stride;
    timer->strode += waited;
    if (timer->strode < stride)
        return 0;
    timer->strode -= stride;
    timer->stride = WAIT_STRIDE + bpf_get_prandom_u32() % WAIT_STRIDE;
    return stride;
}

/* Fills in what is known of the wait that ends now. False if it is not to be reported. */
static __always_inline bool time_waking(struct wait_timer *timer, const struct task_struct *task,
                                        uint64_t samples_from, struct captured_waking *waking)
{
    uint64_t now = waking->time;
    uint64_t cpu_time = task->se.sum_exec_runtime;
    waking->waited = timer->left_at ? length_of_wait(timer, now, cpu_time) : 0;
    waking->was_preempted = timer->woke_at && task->nivcsw != timer->preemptions;
    waking->is_sampled = now - timer->woke_at < WAIT_STRIDE && timer->left_at >= samples_from &&
                         timer->left_at > timer->listed;
    if (waking->is_sampled)
        waking->waited = weight_of_short_wait(timer, waking->waited);
    timer->left_at = 0;
    timer->woke_at = now;
    timer->cpu_time = cpu_time;
    timer->preemptions = task->nivcsw;
    return waking->waited || !waking->is_sampled;
}
