#include "record/watch/hold.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "record/watch/cut_call.h"
#include "sys/proc.h"

enum { FIRST_RESTART_CODE = 512, LAST_RESTART_CODE = 516, CALL_STOP = SIGTRAP | 0x80 };

/* A call that a hold has cut short, and that the thread is finishing under our eyes. */
struct unfinished_call {
    struct thread_registers registers; /* as it returned */
    uint64_t done;
    bool is_in_call;
};

int hold_request(struct holder *holder, pid_t tid)
{
    if (ptrace(PTRACE_SEIZE, tid, NULL, PTRACE_O_TRACESYSGOOD))
        return errno;
    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    map_insert(&holder->traced, tid);
    return 0;
}

bool hold_is_pending(const struct holder *holder, pid_t tid)
{
    return map_find(&holder->traced, tid);
}

static bool is_interruption(int64_t result)
{
    return result == -EINTR || (-result >= FIRST_RESTART_CODE && -result <= LAST_RESTART_CODE);
}

static bool start_rest(pid_t tid, struct unfinished_call *call, int signal)
{
    struct system_call rest;
    call->is_in_call = false;
    return call_find_rest(tid, &call->registers, call->done, &rest) &&
           thread_make_call(tid, &call->registers, &rest) &&
           ptrace(PTRACE_SYSCALL, tid, NULL, signal) == 0;
}

/* A signal that is ignored also cuts the call of a traced thread, and is no reason to. */
static bool has_own_reason(const struct held_thread *thread)
{
    enum { LAST_SHOWN = 31 }; /* in /proc/PID/stat */
    struct proc_stat stat;
    if (!thread->signal)
        return thread->is_stopping;
    return thread->signal > LAST_SHOWN || !proc_read_stat(thread->tid, thread->tid, &stat) ||
           stat.caught_signals >> (thread->signal - 1) & 1;
}

/* False once the call is over: it is done, has failed, or a real signal cuts it short. */
static bool carry_on(const struct held_thread *thread, struct unfinished_call *call)
{
    int64_t result = thread->registers.result;
    if (thread->signal != CALL_STOP)
        return !has_own_reason(thread) &&
               ptrace(PTRACE_SYSCALL, thread->tid, NULL, thread->signal) == 0;
    if (!call->is_in_call)
        return call->is_in_call = ptrace(PTRACE_SYSCALL, thread->tid, NULL, NULL) == 0;
    call->done += MAX(result, 0);
    return (result > 0 || is_interruption(result)) && start_rest(thread->tid, call, 0);
}

static void finish(struct held_thread *thread, const struct unfinished_call *call)
{
    thread_return_from_call(thread->tid, &call->registers, (int64_t)call->done);
    thread->registers = call->registers;
    thread->signal = thread->signal == CALL_STOP ? 0 : thread->signal;
    thread->has_finished_call = true;
}

void holder_deinit(struct holder *holder)
{
    map_for_each (entry, &holder->traced)
        free(entry->pointer);
    map_deinit(&holder->traced);
}

bool hold_take_stopped(struct holder *holder, struct held_thread *thread)
{
    int status;
    pid_t tid;
    while ((tid = waitpid(-1, &status, __WALL | WNOHANG)) > 0) {
        bool is_event = status >> 16;
        *thread = (struct held_thread){.tid = tid,
                                       .signal = is_event ? 0 : WSTOPSIG(status),
                                       .is_stopping = is_event && WSTOPSIG(status) != SIGTRAP};
        bool is_held = WIFSTOPPED(status) && thread_read_registers(tid, &thread->registers);
        struct unfinished_call *call = map_find_pointer(&holder->traced, tid);
        if (is_held && call && carry_on(thread, call))
            continue;
        if (is_held && call)
            finish(thread, call);
        free(call);
        map_remove(&holder->traced, tid);
        if (is_held)
            return true;
    }
    /* An exec gives a thread its leader's id, so not every request is answered under its own. */
    if (tid < 0)
        holder_deinit(holder);
    return false;
}

bool hold_met_wait(const struct held_thread *thread)
{
    return thread->registers.call >= 0 && is_interruption(thread->registers.result);
}

void hold_release(struct holder *holder, const struct held_thread *thread)
{
    pid_t tid = thread->tid;
    if (!thread->is_stopping)
        thread_hide_interruption(tid, &thread->registers);
    if (!thread->has_finished_call && call_was_cut(tid, &thread->registers) &&
        !has_own_reason(thread)) {
        struct unfinished_call call = {.registers = thread->registers,
                                       .done = thread->registers.result};
        if (start_rest(tid, &call, thread->signal)) {
            map_insert(&holder->traced, tid)->pointer =
                memcpy(xmalloc(sizeof call), &call, sizeof call);
            return;
        }
    }
    /* That fails if it was killed meanwhile, and its end must then be waited for. */
    if (ptrace(PTRACE_DETACH, tid, NULL, thread->signal))
        map_insert(&holder->traced, tid);
}
