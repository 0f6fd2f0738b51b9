#include "target/pause.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/containers/map.h"
#include "sys/priority.h"
#include "sys/proc.h"

/* A runnable thread stops as soon as it gets a CPU. One in state D may never. */
#define PATIENCE (2 * NS_PER_SECOND)
#define PATIENCE_WITH_BLOCKED (50 * NS_PER_MS)

enum { MOST_LISTINGS = 8, LOOK_INTERVAL_US = 100 };

struct pause {
    pid_t pid;
    pause_visitor *visit;
    void *context;
    paused_thread_vec threads;
    struct map signals; /* by tid: the one that it was about to receive, or 0 */
    struct error *error;
};

static struct error *refusal(pid_t pid, pid_t tid, int number)
{
    struct proc_status status = {0};
    error_destroy(proc_read_status(tid, &status));
    if (status.tracer_pid)
        return error_new("process %d is being traced by process %d; detach that debugger first",
                         pid, status.tracer_pid);
    int64_t scope = read_number_file("/proc/sys/kernel/yama/ptrace_scope", 0);
    struct error *error = error_system(number, "cannot pause process %d", pid);
    if (scope >= 3)
        return error_remedy(error, "kernel.yama.ptrace_scope=3 forbids it until the next boot");
    if (geteuid() == 0)
        return error_remedy(error, "in a container, add --cap-add SYS_PTRACE");
    return error_remedy(error, "run this with sudo%s",
                        scope ? ", or set kernel.yama.ptrace_scope=0 for your own processes" : "");
}

struct error *pause_check(pid_t id)
{
    struct proc_status status;
    struct proc_call call;
    TRY(proc_read_status(id, &status));
    /* Nothing of a first thread that has exited may be read, so another one stands in. */
    SCOPED(vec_deinit) u32_vec tids = {0};
    if (status.stat.state == 'Z')
        TRY(proc_list_threads(id, &tids));
    pid_t tid = tids.count ? (pid_t)*vec_last(&tids) : id;
    int failure = proc_read_call(status.pid, tid, &call);
    /* A seccomp filter may refuse the call itself, which otherwise finds no such tracee. */
    bool is_refused = status.tracer_pid || failure == EPERM || failure == EACCES ||
                      (ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) && errno != ESRCH);
    return is_refused ? refusal(status.pid, tid, EPERM) : NULL;
}

static struct error *seize_new_threads(struct pause *pause)
{
    SCOPED(vec_deinit) u32_vec tids = {0};
    TRY(proc_list_threads(pause->pid, &tids));
    vec_for_each (tid, &tids) {
        if (map_find(&pause->signals, *tid))
            continue;
        map_insert(&pause->signals, *tid);
        if (ptrace(PTRACE_SEIZE, *tid, NULL, NULL) == 0) {
            ptrace(PTRACE_INTERRUPT, *tid, NULL, NULL);
            vec_push(&pause->threads, (struct paused_thread){.tid = *tid});
            continue;
        }
        int number = errno;
        if (number != ESRCH && proc_is_alive(*tid))
            return refusal(pause->pid, *tid, number);
    }
    return NULL;
}

/* Most calls resume by themselves after a pause. These fail, though a restart loses nothing. */
static bool would_fail_needlessly(const struct thread_registers *registers)
{
    if (registers->result != -EINTR)
        return false;
    bool is_epoll = registers->call == SYS_epoll_pwait;
#ifdef SYS_epoll_wait /* newer processors have only the general form */
    is_epoll |= registers->call == SYS_epoll_wait;
#endif
    if (is_epoll)
        return (int)registers->arguments[3] < 0;
    return registers->call == SYS_semop ||
           (registers->call == SYS_rt_sigtimedwait && !registers->arguments[2]);
}

/* Returns whether the thread is worth waiting for. */
static bool look_at(struct pause *pause, struct paused_thread *thread, uint64_t waited)
{
    siginfo_t stop = {0};
    /* The stop is left unclaimed, so that its signal survives even our death. */
    if (waitid(P_PID, thread->tid, &stop, WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0)
        return false;
    if (!stop.si_pid) {
        if (waited < PATIENCE_WITH_BLOCKED)
            return true;
        struct proc_status status = {0};
        error_destroy(proc_read_status(thread->tid, &status));
        return status.stat.state && !strchr("DZX", status.stat.state) && waited < PATIENCE;
    }
    bool is_event = stop.si_status >> 8;
    map_insert(&pause->signals, thread->tid)->value = is_event ? 0 : stop.si_status;
    thread->is_stopped = thread_read_registers(thread->tid, &thread->registers);
    thread->restarts_call =
        is_event && (stop.si_status & 0xff) == SIGTRAP && would_fail_needlessly(&thread->registers);
    if (thread->restarts_call)
        thread_restart_call(thread->tid, &thread->registers);
    return false;
}

static void wait_for_stops(struct pause *pause, size_t first)
{
    uint64_t start = monotonic_ns();
    for (size_t i = first; i < pause->threads.count; i++)
        while (look_at(pause, &pause->threads.items[i], monotonic_ns() - start))
            usleep(LOOK_INTERVAL_US);
}

/* Only a stopped thread can be detached. The end of this thread, their tracer, frees the others. */
static void *hold(void *context)
{
    struct pause *pause = context;
    priority_raise(); /* the process waits whenever this thread does */
    for (unsigned listing = 0; listing < MOST_LISTINGS && !pause->error; listing++) {
        size_t known = pause->threads.count;
        pause->error = seize_new_threads(pause);
        if (pause->threads.count == known)
            break;
        wait_for_stops(pause, known);
    }
    if (!pause->error && !pause->threads.count)
        pause->error = proc_error_gone(pause->pid);
    if (!pause->error)
        pause->visit(pause->context, &pause->threads);
    vec_for_each (thread, &pause->threads) {
        if (thread->restarts_call)
            thread_restart_call(thread->tid, &thread->registers);
        ptrace(PTRACE_DETACH, thread->tid, NULL, map_find(&pause->signals, thread->tid)->value);
    }
    return NULL;
}

struct error *pause_process(pid_t pid, pause_visitor *visit, void *context)
{
    struct pause pause = {.pid = pid, .visit = visit, .context = context};
    /* Ctrl-Z must wait, or the target would be held as long as we are. */
    sigset_t suspending, before;
    sigemptyset(&suspending);
    sigaddset(&suspending, SIGTSTP);
    sigaddset(&suspending, SIGTTIN);
    sigaddset(&suspending, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &suspending, &before);
    pthread_t tracer;
    int failure = pthread_create(&tracer, NULL, hold, &pause);
    if (!failure)
        pthread_join(tracer, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    vec_deinit(&pause.threads);
    map_deinit(&pause.signals);
    return failure ? error_system(failure, "cannot start a thread; raise ulimit -u") : pause.error;
}
