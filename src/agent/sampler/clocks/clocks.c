#include "agent/sampler/clocks/clocks.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "agent/sampler/clocks/descriptors.h"
#include "agent/sampler/clocks/perf_clock.h"
#include "agent/sampler/state.h"
#include "base/macros.h"

#ifndef sigev_notify_thread_id /* glibc has this name only from 2.41 */
#define sigev_notify_thread_id _sigev_un._tid
#endif

/* The kernel's ids for the calling thread's clocks that advance a tick at a time. */
enum { TICKED_TOTAL = -4, TICKED_USER = -3 };
enum { CATCH_UP_TICKS = 8, FRACTION_STEPS = 1024, TICKS_FOR_A_CHANGE = 16 };

#define SHORTER_THAN_A_TICK (100 * NS_PER_US)
/* Setting a clock takes about this long after it has begun to run. No period can be shorter. */
#define SETTING_TIME (10 * NS_PER_US)
#define SLOW_INTERRUPT (15 * NS_PER_US)
/* The thread's CPU clock may run ahead of a perf clock by the cost of some context switches. */
#define CLOCK_SKEW (200 * NS_PER_US)

/* Perf events lock memory, so threads that await their first sample leave some for busy ones. */
#define MOST_WAITING_PERF_CLOCKS (int)((4 << 20) / (2 * MACHINE_PAGE_SIZE))
enum { LIVES_TO_LEARN = 16, LIVES_REMEMBERED = 256 };

static _Atomic int waiting_perf_clocks;
/* Of the threads that have ended: how many, and the most CPU time that a recent one took. */
static _Atomic uint64_t lives_seen, longest_life;

static uint64_t advance(uint64_t *last, uint64_t now)
{
    uint64_t step = (int64_t)(now - *last) > 0 ? now - *last : 0;
    *last += step;
    return step;
}

struct ticks {
    uint64_t in_user, in_kernel;
};

/* The length of the ticks since the last call, in ns. */
static struct ticks count_ticks(struct thread_clocks *clocks)
{
    uint64_t total = read_clock(TICKED_TOTAL);
    uint64_t user = read_clock(TICKED_USER);
    return (struct ticks){.in_user = advance(&clocks->ticked_user, user),
                          .in_kernel = advance(&clocks->ticked_kernel, total - user)};
}

/*
 * A thread that takes turns with others in step with the tick meets too many ticks, or too few, so
 * their worth follows the exact clock. It follows slowly: the time since the last signal alone
 * would favour long system calls, which delay theirs. Only whole missed ticks are made up at once.
 */
static uint64_t true_worth(struct thread_clocks *clocks, int64_t ticked, uint64_t now)
{
    int64_t worth = MAX(ticked + clocks->unticked / CATCH_UP_TICKS, ticked / CATCH_UP_TICKS);
    int64_t ran = clocks->last_tick ? (int64_t)(now - clocks->last_tick) : worth;
    if (ran > 2 * ticked)
        worth = ran;
    clocks->unticked += ran - worth;
    clocks->last_tick = now;
    return worth;
}

/* A part of a period. Successive ones, over all threads and processes, are evenly spread. */
static uint64_t draw_delay(void)
{
    uint32_t phase = atomic_fetch_add(&process.channel->next_phase, GOLDEN_FRACTION);
    return (unsigned __int128)process.settings.period * phase >> 32;
}

static void close_perf_clock(struct thread_clocks *clocks)
{
    if (clocks->perf_page)
        KERNEL(SYS_munmap, clocks->perf_page, clocks->perf_size);
    if (clocks->perf_page && clocks->perf_due)
        waiting_perf_clocks--;
    clocks->perf_page = NULL;
    clocks->perf_due = 0;
}

/* It ends any earlier clock by taking its address, so the program's memory map stays as it is. */
static bool map_perf_clock(struct thread_clocks *clocks, long fd)
{
    struct f_owner_ex owner = {.type = F_OWNER_TID, .pid = clocks->tid};
    if (KERNEL(SYS_fcntl, fd, F_SETOWN_EX, &owner) ||
        KERNEL(SYS_fcntl, fd, F_SETSIG, SAMPLING_SIGNAL) || KERNEL(SYS_fcntl, fd, F_SETFL, O_ASYNC))
        return false;
    int flags = MAP_SHARED | (clocks->perf_page ? MAP_FIXED : 0);
    long page = KERNEL(SYS_mmap, clocks->perf_page, clocks->perf_size, PROT_READ, flags, fd);
    clocks->perf_page = page < 0 ? NULL : (void *)page;
    return clocks->perf_page;
}

static bool open_perf_clock(struct thread_clocks *clocks, uint64_t delay, bool fires_once)
{
    struct perf_event_attr attr = perf_clock_attr(fires_once ? SETTING_TIME + delay : delay);
    attr.sample_type = fires_once ? PERF_SAMPLE_READ : 0;
    clocks->perf_size = (fires_once ? 2UL : 1UL) * MACHINE_PAGE_SIZE;
    long fd = KERNEL(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_mapped = map_perf_clock(clocks, fd);
    if (is_mapped && fires_once) {
        waiting_perf_clocks++;
        KERNEL(SYS_ioctl, fd, PERF_EVENT_IOC_REFRESH, 1);
        clocks->perf_set = read_clock(CLOCK_THREAD_CPUTIME_ID);
        clocks->perf_due = clocks->perf_set + delay;
    } else if (is_mapped) {
        KERNEL(SYS_ioctl, fd, PERF_EVENT_IOC_ENABLE, 0);
    }
    KERNEL(SYS_close, fd);
    return is_mapped;
}

/* While no descriptor can be borrowed, each tick takes the samples that are due and tries again. */
static void start_perf_clock(struct thread_clocks *clocks, uint64_t delay, bool fires_once)
{
    close_perf_clock(clocks);
    clocks->awaits_perf = false;
    if (has_own_seccomp_filter())
        return;
    if (descriptors_begin_borrowing()) {
        open_perf_clock(clocks, delay, fires_once);
        descriptors_end_borrowing();
    } else {
        clocks->awaits_perf = true;
        clocks->perf_due = read_clock(CLOCK_THREAD_CPUTIME_ID) + delay;
    }
}

static void start_steady_perf_clock(struct thread_clocks *clocks)
{
    clocks->dither = dither_start(process.settings.period, process.channel->next_phase);
    start_perf_clock(clocks, process.settings.period, false);
}

/*
 * A clock without a descriptor cannot be changed, so another takes its place if that can be opened.
 * Under a seccomp filter the program may have added its own, which may end it for trying.
 */
static void change_steady_perf_clock(struct thread_clocks *clocks)
{
    uint64_t period = dither_draw(&clocks->dither);
    if (KERNEL(SYS_prctl, PR_GET_SECCOMP) || !descriptors_begin_borrowing())
        return;
    if (open_perf_clock(clocks, period, false))
        clocks->dither.period = period;
    descriptors_end_borrowing();
}

static uint64_t weigh_steady_perf_clock(struct thread_clocks *clocks)
{
    if (clocks->has_backlog || !clocks->perf_page || clocks->perf_due)
        return 0;
    uint64_t weight = dither_weigh(&clocks->dither, clocks->dither.period);
    if (clocks->dither.ticks >= TICKS_FOR_A_CHANGE)
        change_steady_perf_clock(clocks);
    return weight;
}

static void start_single_perf_clock(struct thread_clocks *clocks, uint64_t delay)
{
    start_perf_clock(clocks, delay, true);
}

static void aim_at_next_period(struct thread_clocks *clocks, uint64_t now)
{
    uint64_t period = process.settings.period;
    start_single_perf_clock(clocks,
                            period - (MAX(now, clocks->perf_due) - clocks->perf_due) % period);
}

/* A perf clock costs as much as starting a thread. One that will end too soon gets none. */
static bool is_worth_a_perf_clock(uint64_t delay)
{
    return waiting_perf_clocks < MOST_WAITING_PERF_CLOCKS &&
           (lives_seen < LIVES_TO_LEARN || delay < longest_life * 3 / 2);
}

void clocks_note_thread_end(const struct thread_clocks *clocks)
{
    uint64_t life = read_clock(CLOCK_THREAD_CPUTIME_ID) - clocks->started;
    uint64_t longest = longest_life;
    longest_life = MAX(MIN(life, process.settings.period), longest - longest / LIVES_REMEMBERED);
    lives_seen++;
}

bool clocks_create_timer(const struct thread_clocks *clocks, clockid_t clock, int value, int *timer)
{
    struct sigevent event = {.sigev_value.sival_int = value,
                             .sigev_signo = SAMPLING_SIGNAL,
                             .sigev_notify = SIGEV_THREAD_ID,
                             .sigev_notify_thread_id = clocks->tid};
    return KERNEL(SYS_timer_create, clock, &event, timer) == 0;
}

void clocks_forget_ticks(struct thread_clocks *clocks)
{
    clocks->last_tick = 0;
    clocks->unticked = 0;
}

bool clocks_start(struct thread_clocks *clocks)
{
    *clocks = (struct thread_clocks){.tid = KERNEL(SYS_gettid), .first_delay = draw_delay()};
    if (!process.has_threads) {
        waiting_perf_clocks = 0;
        lives_seen = 0;
    }
    clocks->has_timer = clocks_create_timer(clocks, TICKED_TOTAL, 0, &clocks->timer);
    clocks->owed.period = clocks->first_delay;
    struct itimerspec each_tick = {.it_interval.tv_nsec = SHORTER_THAN_A_TICK,
                                   .it_value.tv_nsec = SHORTER_THAN_A_TICK};
    bool ticks = clocks->has_timer && KERNEL(SYS_timer_settime, clocks->timer, 0, &each_tick) == 0;
    clocks->awaits_perf = process.settings.use_perf_clock;
    if (clocks->awaits_perf && is_worth_a_perf_clock(clocks->first_delay))
        start_single_perf_clock(clocks, clocks->first_delay);
    /* The time up to here counts as the task's start, so its ticks must not count again. */
    count_ticks(clocks);
    clocks->started = clocks->perf_set ?: read_clock(CLOCK_THREAD_CPUTIME_ID);
    if (clocks->awaits_perf)
        clocks->perf_due = clocks->started + clocks->first_delay;
    return ticks;
}

void clocks_stop(struct thread_clocks *clocks)
{
    if (clocks->has_timer)
        KERNEL(SYS_timer_delete, clocks->timer);
    close_perf_clock(clocks);
    *clocks = (struct thread_clocks){0};
}

bool is_clock_signal(const siginfo_t *info)
{
    return info->si_code == SI_TIMER || info->si_code == POLL_IN || info->si_code == POLL_HUP;
}

static struct charge charge_tick(struct thread_clocks *clocks)
{
    struct ticks ticks = count_ticks(clocks);
    uint64_t all = ticks.in_user + ticks.in_kernel;
    if (!all)
        return (struct charge){0};
    uint64_t now = read_clock(CLOCK_THREAD_CPUTIME_ID);
    bool has_perf = clocks->perf_page || clocks->awaits_perf;
    uint64_t ours = (process.settings.skip_kernel ? 0 : ticks.in_kernel) +
                    (process.settings.skip_user || has_perf ? 0 : ticks.in_user);
    uint64_t worth = true_worth(clocks, all, now) * (ours * FRACTION_STEPS / all) / FRACTION_STEPS;
    if (clocks->awaits_perf && now < clocks->perf_due) {
        start_single_perf_clock(clocks, clocks->perf_due - now);
    } else if (clocks->awaits_perf) {
        /* The thread has lived longer than expected, and this tick takes the samples it missed. */
        uint64_t period = process.settings.period;
        worth += ticks.in_user ? ROUND_UP(now + 1 - clocks->perf_due, period) : 0;
        aim_at_next_period(clocks, now);
    } else if (clocks->perf_due && now > clocks->perf_due + CLOCK_SKEW) {
        aim_at_next_period(clocks, now);
    }
    clocks->owed.period += worth;
    clocks->owed.ticked += ours;
    struct charge charge = clocks->owed;
    charge.period -= charge.period % process.settings.period;
    if (!charge.period)
        return charge;
    clocks->owed = (struct charge){.period = clocks->owed.period - charge.period};
    struct rusage usage = {0};
    KERNEL(SYS_getrusage, RUSAGE_THREAD, &usage);
    charge.has_slept = usage.ru_nvcsw != clocks->sleeps;
    clocks->sleeps = usage.ru_nvcsw;
    return charge;
}

/*
 * A perf clock that falls due in the kernel sends nothing, and fires again after the same delay.
 * Its one sample holds the time that it has run, which tells the two apart.
 */
static bool single_perf_clock_is_on_time(struct thread_clocks *clocks)
{
    if (!clocks->perf_page || !clocks->perf_due)
        return false;
    const struct {
        struct perf_event_header header;
        uint64_t ran;
    } *sample = (void *)((char *)clocks->perf_page + MACHINE_PAGE_SIZE);
    if (sample->header.type != PERF_RECORD_SAMPLE)
        return false;
    uint64_t period = SETTING_TIME + clocks->perf_due - clocks->perf_set;
    bool is_on_time = sample->ran < period + MAX(period, SLOW_INTERRUPT);
    if (is_on_time)
        start_steady_perf_clock(clocks);
    else
        aim_at_next_period(clocks, read_clock(CLOCK_THREAD_CPUTIME_ID));
    return is_on_time;
}

struct charge clocks_charge(struct thread_clocks *clocks, const siginfo_t *info)
{
    /* The next tick makes up for one that is passed over, but a first one may also be the last. */
    if (info->si_code == SI_TIMER)
        return clocks->has_backlog && clocks->last_tick ? (struct charge){0} : charge_tick(clocks);
    struct charge charge = {0};
    if (info->si_code == POLL_IN)
        charge.period = weigh_steady_perf_clock(clocks);
    else if (single_perf_clock_is_on_time(clocks))
        charge.period = process.settings.period;
    clocks->perf_charged += charge.period;
    return charge;
}

void clocks_note_backlog(struct thread_clocks *clocks)
{
    uint64_t pending = 0;
    KERNEL(SYS_rt_sigpending, &pending, sizeof pending);
    clocks->has_backlog = pending & SIGNAL_BIT(SAMPLING_SIGNAL);
}
