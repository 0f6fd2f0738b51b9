/*
 * On its way to Python code, a process is a copy of its parent, perhaps a launcher, a half-loaded
 * program, and an interpreter that is setting itself up. Only its age tells it from one that will
 * never get further.
 */
#include "inject/attach_target.h"

#include "base/clock.h"
#include "python/interpreter.h"
#include "sys/interrupt.h"
#include "sys/proc.h"

#define YOUTH_NS (5 * NS_PER_SECOND)
#define LOOK_EVERY_NS (10 * NS_PER_MS)
#define SILENT_WAIT_NS (300 * NS_PER_MS)

struct sighting {
    struct proc_status status;
    enum python_support support;
    struct python_interpreter interpreter;
    bool can_be_asked, is_running;
};

static struct error *look(pid_t pid, struct sighting *seen)
{
    *seen = (struct sighting){0};
    if (!proc_is_alive(pid))
        return proc_error_gone(pid);
    TRY(proc_read_status(pid, &seen->status));
    TRY(python_locate(pid, &seen->interpreter, &seen->support));
    const struct python_target *target = &seen->interpreter.target;
    seen->can_be_asked =
        seen->support == PYTHON_SUPPORTED && target->layout.minor >= PYTHON_REMOTE_EXEC_MINOR;
    return seen->can_be_asked ? remote_exec_probe(pid, target, &seen->is_running) : NULL;
}

static bool may_be_starting(const struct sighting *seen, bool was_young, bool is_young)
{
    if (seen->can_be_asked)
        return was_young;
    return is_young && (seen->support == PYTHON_ABSENT || seen->status.stat.is_fork);
}

static struct error *refuse(pid_t pid, const char *command, const struct sighting *seen)
{
    if (seen->support == PYTHON_ABSENT)
        return error_new("process %d (%s) does not run Python; sample it with corecut record -p %d",
                         pid, seen->status.stat.comm, pid);
    if (seen->support == PYTHON_UNSUPPORTED)
        return error_new(
            "process %d runs Python %s, which the agent cannot enter; use CPython 3.%d to 3.%d",
            pid, seen->interpreter.version, PYTHON_OLDEST_MINOR, PYTHON_NEWEST_MINOR);
    if (!seen->can_be_asked)
        return error_new("process %d runs Python %s, and attaching needs 3.%d or later; restart it "
                         "as %s -- COMMAND, or sample it with corecut record -p %d",
                         pid, seen->interpreter.version, PYTHON_REMOTE_EXEC_MINOR, command, pid);
    return error_new("the interpreter of process %d is not running; attach once it is, or start "
                     "the program under %s",
                     pid, command);
}

struct error *attach_target_await(struct remote_exec *exec, pid_t pid, const char *command,
                                  uint64_t deadline, const struct observer *observer)
{
    uint64_t start = monotonic_ns();
    uint64_t speaks_at = start + SILENT_WAIT_NS;
    struct sighting seen;
    TRY(look(pid, &seen));
    uint64_t boot_time = clock_ns(CLOCK_BOOTTIME);
    uint64_t age = exec->interpreter ? 0 : boot_time - MIN(seen.status.stat.start_ns, boot_time);
    while (!seen.is_running) {
        uint64_t now = monotonic_ns();
        bool is_young = age + (now - start) < YOUTH_NS;
        if (!may_be_starting(&seen, age < YOUTH_NS, is_young) || now >= deadline ||
            interrupt_count())
            return refuse(pid, command, &seen);
        if (now >= speaks_at) {
            observer_note(observer, "waiting for process %d to start Python", pid);
            speaks_at = UINT64_MAX;
        }
        interrupt_sleep(LOOK_EVERY_NS);
        TRY(look(pid, &seen));
    }
    remote_exec_deinit(exec);
    return remote_exec_init(exec, pid, &seen.interpreter.target);
}
