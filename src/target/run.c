#include "target/run.h"

#include "sys/interrupt.h"
#include "sys/proc.h"

/* With a control, the wait is for that, and the caller's work is looked at this often. */
#define CONTROLLED_STEP_NS (4 * NS_PER_MS)

struct error *target_run_start(struct target_run *run)
{
    interrupt_catch();
    run->is_on = !run->delay_ns;
    run->is_delayed = run->delay_ns && run->delay_ns != DELAY_UNTIL_ENABLED;
    run->started = monotonic_ns() + (run->is_delayed ? run->delay_ns : 0);
    run->ends_at = run->duration_ns ? run->started + run->duration_ns : UINT64_MAX;
    run->next_interval = run->interval_ns ? run->started + run->interval_ns : UINT64_MAX;
    return run->child.pid ? child_release(&run->child) : NULL;
}

static bool is_interrupted(const struct target_run *run)
{
    return interrupt_count() && run->grace_ns != GRACE_UNLIMITED;
}

static bool is_over(struct target_run *run, uint64_t now)
{
    if (is_interrupted(run))
        run->ends_at = MIN(run->ends_at, now + (interrupt_count() == 1 ? run->grace_ns : 0));
    if (now >= run->ends_at || (run->child.pid && child_wait_for(&run->child, 0)))
        return true;
    return (run->pids.count || run->tids.count) && !proc_any_is_alive(&run->pids) &&
           !proc_any_is_alive(&run->tids);
}

static struct error *turn(struct target_run *run, bool on)
{
    if (run->is_on == on)
        return NULL;
    run->is_on = on;
    return run->turn(run->context, on);
}

static struct error *obey_control(struct target_run *run, uint64_t timeout_ns)
{
    enum control_request request =
        control_receive(run->control, MIN(timeout_ns, CONTROLLED_STEP_NS));
    if (request == CONTROL_NOTHING)
        return NULL;
    if (request == CONTROL_STOP)
        run->ends_at = 0;
    TRY(turn(run, request == CONTROL_ENABLE));
    control_acknowledge(run->control);
    return NULL;
}

struct error *target_run_step(struct target_run *run, bool *done)
{
    uint64_t now = monotonic_ns();
    uint64_t due = now < run->started ? run->started : MIN(run->ends_at, run->next_interval);
    *done = true;
    if (run->is_delayed && now >= run->started) {
        run->is_delayed = false;
        TRY(turn(run, true));
    }
    uint64_t timeout_ns = MAX(due, now) - now;
    if (run->control)
        TRY(obey_control(run, timeout_ns));
    TRY(run->wait(run->context, run->control ? 0 : timeout_ns));
    now = monotonic_ns();
    if (is_over(run, now))
        return NULL;
    bool ends_interval = now >= run->next_interval;
    if (ends_interval)
        run->next_interval += ROUND_UP(now + 1 - run->next_interval, run->interval_ns);
    TRY(run->tick(run->context, now, ends_interval));
    *done = false;
    return NULL;
}

struct error *target_run_loop(struct target_run *run)
{
    for (bool done = false; !done;)
        TRY(target_run_step(run, &done));
    return NULL;
}

void target_run_sleep(struct target_run *run, uint64_t ns)
{
    if (run->child.pid)
        child_wait_for(&run->child, ns);
    else
        interrupt_sleep(ns);
}

int target_run_end(struct target_run *run)
{
    if (!run->child.released)
        return 0;
    bool ended_by_itself = child_wait_for(&run->child, 0);
    if (!ended_by_itself)
        child_terminate(&run->child, run->patience_ns);
    return (is_interrupted(run) ? run->grace_ns != 0 : ended_by_itself) ? run->child.status : 0;
}
