#include "record/step/step_tracee.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/step/step_triggers.h"

enum { PATIENCE_US = 100000, GLANCE_US = 1000, LONGEST_STRAIGHT_RUN = 4096 };

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

enum stop {
    STOP_OUR_TRAP,
    STOP_INTERRUPT,
    STOP_JOB_CONTROL,
    STOP_SIGNAL,
    STOP_CALL,
    STOP_EXIT,
    STOP_GONE
};

static void set_alarm(suseconds_t microseconds)
{
    setitimer(ITIMER_REAL,
              &(struct itimerval){.it_interval = {.tv_usec = microseconds},
                                  .it_value = {.tv_usec = microseconds}},
              NULL);
}

static bool is_our_trap(const siginfo_t *signal)
{
    return trigger_has_sent(signal) ||
           (signal->si_signo == SIGTRAP &&
            (signal->si_code == TRAP_TRACE || signal->si_code == TRAP_HWBKPT));
}

static enum stop wait_for_stop(struct tracee *tracee, bool expects_trap)
{
    int status;
    pid_t stopped;
    /* Any id will do, since an exec gives a thread its leader's. */
    while ((stopped = waitpid(-1, &status, __WALL)) < 0 && errno == EINTR)
        /* It has missed the breakpoint, as when the kernel aborts a restartable sequence. */
        if (expects_trap)
            ptrace(PTRACE_INTERRUPT, tracee->tid, 0, 0);
    if (stopped < 0 || !WIFSTOPPED(status)) {
        tracee->is_held = false;
        return STOP_GONE;
    }
    tracee->tid = stopped;
    if (status >> 16 == PTRACE_EVENT_EXIT || !thread_read_registers(stopped, &tracee->registers))
        return STOP_EXIT;
    if (status >> 16 == PTRACE_EVENT_STOP)
        return WSTOPSIG(status) == SIGTRAP ? STOP_INTERRUPT : STOP_JOB_CONTROL;
    if (WSTOPSIG(status) == (SIGTRAP | 0x80))
        return STOP_CALL;
    siginfo_t signal;
    if (ptrace(PTRACE_GETSIGINFO, stopped, 0, &signal) == 0 &&
        (expects_trap ? is_our_trap(&signal) : trigger_has_sent(&signal)))
        return STOP_OUR_TRAP;
    tracee->pending_signal = WSTOPSIG(status);
    return STOP_SIGNAL;
}

/* With WNOHANG, or until the alarm. The stop stays to be waited for. */
static bool has_stopped(int flags)
{
    siginfo_t stop = {0};
    if (waitid(P_ALL, 0, &stop, WSTOPPED | WEXITED | WNOWAIT | __WALL | flags))
        return errno != EINTR;
    return stop.si_pid;
}

/* Closes the timer. False if the thread sleeps or stays in the kernel instead of stopping. */
static bool await_timer(const struct stepped_thread *thread, int timer)
{
    struct proc_stat status;
    bool is_caught;
    set_alarm(GLANCE_US);
    while (!(is_caught = has_stopped(0)) && !trigger_timer_is_overdue(timer) &&
           proc_read_stat(thread->pid, thread->tid, &status) && status.state == 'R')
        ;
    set_alarm(0);
    close(timer);
    /* The timer may have fired at the last moment. */
    return is_caught ||
           (proc_read_stat(thread->pid, thread->tid, &status) &&
            status.pending_signals & ~status.blocked_signals & SIGNAL_BIT(TRIGGER_SIGNAL)) ||
           has_stopped(WNOHANG);
}

int tracee_hold(struct tracee *tracee, const struct stepped_thread *thread)
{
    *tracee = (struct tracee){.tid = thread->tid, .trigger = -1};
    if (ptrace(PTRACE_SEIZE, thread->tid, 0, PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD))
        return errno;
    /* An interrupt would cut short a read or write that is under way, and the timer does not. */
    bool hears_timer = !(thread->status.blocked_signals & SIGNAL_BIT(TRIGGER_SIGNAL));
    int timer = hears_timer ? trigger_open_timer(thread->tid) : -1;
    tracee->is_left_running = timer >= 0 && !await_timer(thread, timer);
    if (tracee->is_left_running)
        return 0;
    tracee->is_held = true;
    if (timer < 0)
        ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0);
    enum stop stop = wait_for_stop(tracee, false);
    if (stop == STOP_INTERRUPT || stop == STOP_SIGNAL || stop == STOP_OUR_TRAP)
        thread_hide_interruption(tracee->tid, &tracee->registers);
    tracee->can_advance = (stop == STOP_INTERRUPT || stop == STOP_OUR_TRAP) &&
                          tracee->registers.call < 0 && tracee->registers.can_step;
    return 0;
}

static void share_cpu(struct tracee *tracee)
{
    size_t size = sizeof(cpu_set_t);
    tracee->is_pinned = sched_getaffinity(0, size, &tracee->burst_cpus) == 0 &&
                        CPU_COUNT(&tracee->burst_cpus) == 1 &&
                        sched_getaffinity(tracee->tid, size, &tracee->own_cpus) == 0 &&
                        CPU_COUNT(&tracee->own_cpus) > 1;
    if (tracee->is_pinned)
        sched_setaffinity(tracee->tid, size, &tracee->burst_cpus);
}

void tracee_restore_cpus(const struct tracee *tracee)
{
    cpu_set_t now;
    /* Another thread may have made a choice of its own meanwhile. */
    if (tracee->is_pinned && sched_getaffinity(tracee->tid, sizeof now, &now) == 0 &&
        CPU_EQUAL(&now, &tracee->burst_cpus))
        sched_setaffinity(tracee->tid, sizeof now, &tracee->own_cpus);
}

/* Blocks `more` and unblocks `fewer`, counting from the thread's own mask. */
static bool change_mask(struct tracee *tracee, uint64_t more, uint64_t fewer)
{
    uint64_t mask = tracee->signal_mask;
    if (!tracee->changed_mask && ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof mask, &mask))
        return false;
    tracee->signal_mask = mask;
    mask = (mask | more) & ~fewer;
    tracee->changed_mask |= mask != tracee->signal_mask;
    return !tracee->changed_mask || ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof mask, &mask) == 0;
}

/* Readies it for traps, and keeps it on the caller's CPU: waking another core costs more. */
static void prepare(struct tracee *tracee)
{
    tracee->trigger = trigger_open_breakpoint(tracee->tid, tracee->registers.pc);
    if (tracee->trigger >= 0)
        tracee->breakpoint = tracee->registers.pc;
    /* A trap that is blocked would make the kernel reset the program's handler. */
    tracee->can_advance =
        change_mask(tracee, 0, SIGNAL_BIT(tracee->trigger >= 0 ? TRIGGER_SIGNAL : SIGTRAP));
    share_cpu(tracee);
    set_alarm(PATIENCE_US);
}

/* The number of its signal, or 0. */
static int queued_trap(const struct tracee *tracee)
{
    struct __ptrace_peeksiginfo_args place = {.nr = 1};
    for (siginfo_t signal; ptrace(PTRACE_PEEKSIGINFO, tracee->tid, &place, &signal) == 1;
         place.off++)
        if (is_our_trap(&signal))
            return signal.si_signo;
    return 0;
}

/*
 * Another stop can overtake a trap that has fired, and the program must not get that trap. All
 * else is blocked meanwhile, so a signal that is passed on goes back into its queue.
 */
static void take_back_traps(struct tracee *tracee)
{
    for (int trap; tracee->is_held && (trap = queued_trap(tracee)) &&
                   trap != tracee->pending_signal &&
                   change_mask(tracee, UINT64_MAX, SIGNAL_BIT(trap)) &&
                   ptrace(PTRACE_CONT, tracee->tid, 0, tracee->pending_signal) == 0;) {
        tracee->pending_signal = 0;
        wait_for_stop(tracee, true);
    }
}

static bool resume(struct tracee *tracee, int how)
{
    if (tracee->registers.pc == tracee->breakpoint &&
        !thread_pass_breakpoint(tracee->tid, &tracee->registers))
        return false;
    if (!tracee->can_advance || ptrace(how, tracee->tid, 0, 0))
        return tracee->can_advance = false;
    tracee->stops++;
    enum stop stop = wait_for_stop(tracee, true);
    if (stop == STOP_INTERRUPT || stop == STOP_SIGNAL)
        thread_hide_interruption(tracee->tid, &tracee->registers);
    return tracee->can_advance = stop == STOP_OUR_TRAP;
}

static bool set_breakpoint(struct tracee *tracee, uint64_t address)
{
    if (address == tracee->breakpoint)
        return true;
    if (tracee->trigger >= 0 ? !trigger_move_breakpoint(tracee->trigger, address)
                             : !thread_move_breakpoint(tracee->tid, tracee->breakpoint, address))
        return false;
    tracee->breakpoint = address;
    return true;
}

bool tracee_run_to(struct tracee *tracee, uint64_t address)
{
    if (!tracee->stops)
        prepare(tracee);
    /* Another thread's write can turn it off the foreseen path. It is then let go at its next call.
     */
    if (set_breakpoint(tracee, address))
        return resume(tracee, PTRACE_SYSCALL) && tracee->registers.pc == address;
    if (tracee->trigger >= 0)
        return false;
    for (unsigned steps = 0; steps < LONGEST_STRAIGHT_RUN && resume(tracee, PTRACE_SINGLESTEP);
         steps++)
        if (tracee->registers.pc == address)
            return true;
    return false;
}

void tracee_release(struct tracee *tracee)
{
    set_alarm(0);
    if (tracee->trigger >= 0)
        close(tracee->trigger);
    else if (tracee->breakpoint)
        thread_move_breakpoint(tracee->tid, tracee->breakpoint, 0);
    if (!tracee->is_held)
        return;
    take_back_traps(tracee);
    if (tracee->changed_mask)
        ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof(uint64_t), &tracee->signal_mask);
    tracee_restore_cpus(tracee);
    tracee->is_pinned = false;
    /* This fails only for a thread that is being killed, which stays ours until it is reaped. */
    while (tracee->is_held && ptrace(PTRACE_DETACH, tracee->tid, 0, tracee->pending_signal))
        wait_for_stop(tracee, false);
    tracee->is_held = false;
}
