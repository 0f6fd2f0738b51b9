#include "agent/sampler/pace/pace.h"

#include <linux/futex.h>
#include <stdlib.h>

#include "agent/sampler/state.h"
#include "base/containers/hash.h"
#include "base/macros.h"

/* Two wakings have the same phase if they are within this part of a tick, as 2% are by chance. */
enum { PHASES_PER_TICK = 100 };
/* A waking is scored against each recent one. The score grows if over 7% have the same phase. */
enum { MATCH = 93, MISS = -7 };
enum { SEEMS_IN_STEP = 4 * MATCH, IN_STEP = 12 * MATCH, HIGHEST_SCORE = 300 * MATCH };
/* Stopping and setting the timer costs as much as several trapped calls. */
enum { WRAPPED_CALL_COST = 5, COST_PER_WAKING = 48 };
enum { PACE_TIMER_VALUE = 1 };

/* A thread may make one more trapped call for each such time that it stays awake. */
#define TIME_PER_FURTHER_COST (100 * NS_PER_US)
/* A thread that does less for each waking is as good as idle. */
#define LEAST_WORK (150 * NS_PER_US)
#define SHORTEST_SLEEP (100 * NS_PER_US)
#define SLOWEST_PACE (2 * NS_PER_SECOND)
#define SHORTEST_TIMER (10 * NS_PER_US)

static void note_phase(struct pace *pace, uint64_t now)
{
    int32_t tick = process.settings.tick;
    int32_t near = tick / PHASES_PER_TICK;
    int32_t phase = now % tick;
    int score = pace->score;
    for (size_t i = 0; i < MIN(pace->wakings, PACE_PHASES); i++) {
        int32_t distance = abs(phase - pace->phases[i]);
        score += distance < near || distance > tick - near ? MATCH : MISS;
    }
    pace->score = MIN(MAX(score, 0), HIGHEST_SCORE);
    pace->phases[pace->wakings++ % PACE_PHASES] = phase;
}

bool pace_is_in_step(const struct pace *pace)
{
    return pace->score >= IN_STEP && read_clock(CLOCK_MONOTONIC) - pace->last_waking < SLOWEST_PACE;
}

/* A perf clock is not tied to the tick, so with one only the time in the kernel is in doubt. */
static bool needs_the_timer(const struct sampled_thread *thread, uint64_t cpu_time)
{
    const struct pace *pace = &thread->pace;
    uint64_t ran = cpu_time - pace->onset.cpu_time;
    uint64_t in_user = thread->clocks.perf_charged - pace->onset.perf_charged;
    return ran >= (pace->wakings - pace->onset.waking) * LEAST_WORK &&
           (!process.settings.use_perf_clock ||
            ran > in_user + ran / 20 + 2 * process.settings.period);
}

static void note_waking(struct sampled_thread *thread, uint64_t now)
{
    struct pace *pace = &thread->pace;
    note_phase(pace, now);
    pace->last_waking = now;
    pace->cost = 0;
    int score = pace->score;
    if (!score) {
        pace->is_paced = false;
        pace->onset.waking = 0;
    }
    if (pace->is_paced || score < SEEMS_IN_STEP || dispatch_is_forbidden())
        return;
    uint64_t cpu_time = read_clock(CLOCK_THREAD_CPUTIME_ID);
    if (!pace->onset.waking) {
        pace->onset.waking = pace->wakings;
        pace->onset.cpu_time = cpu_time;
        pace->onset.perf_charged = thread->clocks.perf_charged;
        pace->delay = thread->clocks.first_delay;
    } else if (score >= IN_STEP) {
        pace->is_paced = needs_the_timer(thread, cpu_time);
        /* On a busy machine many wakings come late, and a run of those must not end the pace. */
        pace->score = pace->is_paced ? HIGHEST_SCORE : score;
    }
}

/* A thread that makes many calls would be slowed, so it is left to the other clocks. */
static bool can_afford(struct pace *pace, uint64_t cost)
{
    pace->cost += cost;
    uint64_t awake = read_clock(CLOCK_MONOTONIC) - pace->last_waking;
    pace->is_paced &= awake < SLOWEST_PACE;
    return pace->is_paced && pace->cost < COST_PER_WAKING + awake / TIME_PER_FURTHER_COST;
}

static void set_timer(const struct pace *pace, uint64_t delay)
{
    struct itimerspec once = {
        .it_value = {.tv_sec = delay / NS_PER_SECOND, .tv_nsec = delay % NS_PER_SECOND}};
    KERNEL(SYS_timer_settime, pace->timer, 0, &once);
}

static int64_t time_until_due(const struct pace *pace)
{
    return pace->due - read_clock(CLOCK_THREAD_CPUTIME_ID);
}

void pace_set_timer(struct pace *pace)
{
    int64_t delay = time_until_due(pace);
    if (pace->state == PACE_IN_OWN_CODE)
        set_timer(pace, MAX(delay, (int64_t)SHORTEST_TIMER));
}

/* A signal that the timer has just sent arrives as signals are unblocked, before any call. */
static void leave_own_code(struct pace *pace, enum pace_state next)
{
    if (pace->state == PACE_IN_OWN_CODE)
        set_timer(pace, 0);
    dispatch_turn_off(&pace->dispatch);
    if (next == PACE_OFF && pace->state != PACE_OFF) {
        int64_t delay = time_until_due(pace);
        pace->delay = MAX(delay, 0);
    }
    pace->state = next;
}

void pace_stop(struct pace *pace)
{
    leave_own_code(pace, PACE_OFF);
    dispatch_disable(&pace->dispatch);
    if (pace->has_timer)
        KERNEL(SYS_timer_delete, pace->timer);
    pace->has_timer = pace->is_paced = false;
}

/* These never wait for another task, and act the same in a signal handler. */
static bool is_quick_call(long number, const ucontext_t *context)
{
    switch (number) {
    case SYS_brk:
    case SYS_clock_gettime:
    case SYS_epoll_ctl:
    case SYS_fstat:
    case SYS_getpid:
    case SYS_getrusage:
    case SYS_gettid:
    case SYS_lseek:
    case SYS_madvise:
    case SYS_mmap:
    case SYS_mprotect:
    case SYS_mremap:
    case SYS_munmap:
    case SYS_sched_yield:
    case SYS_timerfd_settime:
    case SYS_times:
        return true;
    case SYS_futex:
        return (machine_trapped_argument(context, 1) & FUTEX_CMD_MASK) == FUTEX_WAKE;
    default:
        return false;
    }
}

static void on_trapped_call(int number UNUSED, siginfo_t *info, void *context)
{
    if (!dispatch_claims_signal(info))
        return;
    struct pace *pace = &current->pace;
    if (is_quick_call(info->si_syscall, context) && !dispatch_is_forbidden() &&
        can_afford(pace, 1) && machine_make_trapped_call(info, context))
        return;
    leave_own_code(pace, PACE_OFF);
    machine_repeat_trapped_call(context);
}

/* False in the child of vfork or a bare clone, which has its parent's memory but not its timers. */
static bool is_own_thread(const struct sampled_thread *thread)
{
    return thread->clocks.has_timer && thread->clocks.tid == KERNEL(SYS_gettid);
}

static void leave_from_program(struct sampled_thread *thread, enum pace_state next)
{
    if (!thread || thread->pace.state != PACE_IN_OWN_CODE || !is_own_thread(thread))
        return;
    uint64_t mask = machine_set_signal_mask(UINT64_MAX);
    if (thread->pace.state == PACE_IN_OWN_CODE)
        leave_own_code(&thread->pace, next);
    machine_set_signal_mask(mask);
}

void pace_hand_over(void)
{
    leave_from_program(current, PACE_OFF);
}

void pace_prepare(void)
{
    dispatch_prepare(pace_hand_over);
}

void pace_before_call(struct sampled_thread *thread)
{
    leave_from_program(thread, PACE_IN_CALL);
}

static bool create_timer(struct sampled_thread *thread)
{
    struct pace *pace = &thread->pace;
    pace->has_timer = pace->has_timer || clocks_create_timer(&thread->clocks, CLOCK_MONOTONIC,
                                                             PACE_TIMER_VALUE, &pace->timer);
    return pace->has_timer;
}

static void enter_own_code(struct sampled_thread *thread, uint64_t mask, bool has_woken)
{
    struct pace *pace = &thread->pace;
    if (!pace->is_paced) {
        pace_stop(pace);
        return;
    }
    /* While dispatch was off, the thread may have set a handler by a call that nothing saw. */
    bool looks_again = has_woken || pace->state == PACE_OFF;
    if (!can_afford(pace, WRAPPED_CALL_COST) || !create_timer(thread) ||
        !dispatch_turn_on(&pace->dispatch, on_trapped_call, mask, looks_again)) {
        leave_own_code(pace, PACE_OFF);
        pace->is_paced &= !dispatch_is_forbidden();
        return;
    }
    uint64_t now = read_clock(CLOCK_THREAD_CPUTIME_ID);
    if (pace->state == PACE_OFF)
        pace->due = now + pace->delay;
    pace->state = PACE_IN_OWN_CODE;
    clocks_forget_ticks(&thread->clocks);
    /* A sample that fell due in the call is taken in its wrapper. */
    siginfo_t at_once = {.si_code = SI_QUEUE, .si_value.sival_int = PACE_TIMER_VALUE};
    if (now < pace->due)
        set_timer(pace, pace->due - now);
    else
        KERNEL(SYS_rt_tgsigqueueinfo, process.own_pid, thread->clocks.tid, SAMPLING_SIGNAL,
               &at_once);
}

bool pace_after_call(struct sampled_thread *thread, uint64_t wait_began, uint64_t *mask)
{
    struct pace *pace = &thread->pace;
    uint64_t now = wait_began && samples_both_modes() ? monotonic_ns() : 0;
    /* Short waits that follow each other closely would have nearly the same phase. */
    bool has_woken =
        now > wait_began + SHORTEST_SLEEP && now > pace->last_waking + process.settings.tick / 8;
    if (has_woken)
        note_waking(thread, now);
    if (!(pace->is_paced || pace->has_timer) || !is_own_thread(thread))
        return false;
    *mask = machine_set_signal_mask(UINT64_MAX);
    if (pace->state != PACE_IN_OWN_CODE)
        enter_own_code(thread, *mask, has_woken);
    return true;
}

bool is_pace_signal(const siginfo_t *info)
{
    return (info->si_code == SI_TIMER || info->si_code == SI_QUEUE) &&
           info->si_value.sival_int == PACE_TIMER_VALUE;
}

/* The timer also runs while the thread waits for a CPU, and then fires too early. */
struct charge pace_charge(struct pace *pace)
{
    int64_t overdue = -time_until_due(pace);
    if (pace->state != PACE_IN_OWN_CODE || overdue < 0)
        return (struct charge){0};
    struct charge charge = {.period = ROUND_UP(overdue + 1, process.settings.period)};
    /* At a random point of each period, samples cannot fall in step with the loop's work. */
    int64_t period = process.settings.period;
    int64_t shift = (int64_t)(hash_u64(pace->due) % period) - period / 2;
    pace->due += charge.period + shift - pace->shift;
    pace->shift = shift;
    return charge;
}

bool pace_has_charged(struct pace *pace)
{
    if (pace->state == PACE_OFF)
        return false;
    /* A handler of the program may have jumped out of the call, past its wrapper. */
    bool is_lost =
        pace->state == PACE_IN_CALL && -time_until_due(pace) > 4 * (int64_t)process.settings.tick;
    if (is_lost || dispatch_is_forbidden())
        leave_own_code(pace, PACE_OFF);
    return !is_lost;
}
