#include "record/watch/look.h"

#include <errno.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "python/interpreter.h"
#include "target/mapped_files.h"
#include "target/pause.h"
#include "unwind/go.h"

#define SHORTEST_DELAY ((int64_t)NS_PER_MS)
#define LONGEST_GLANCE (50 * NS_PER_US)
#define LONGEST_SEARCH_INTERVAL (4 * NS_PER_SECOND)
#define ADMISSION_PATIENCE (3 * NS_PER_SECOND)

void looker_deinit(struct looker *looker)
{
    stack_reader_destroy(looker->reader);
    watched_set_deinit(&looker->set);
    holder_deinit(&looker->holder);
    buffer_deinit(&looker->out);
    buffer_deinit(&looker->body);
}

static void tell(struct looker *looker, const struct watched_thread *thread, enum watch_kind kind,
                 uint64_t weight)
{
    const struct proc_stat *stat = &thread->status.stat;
    bool has_body = kind == WATCH_RUNS || kind == WATCH_SLEEPS || kind == WATCH_MAPPING;
    struct watch_message message = {.kind = kind,
                                    .size = has_body ? looker->body.size : 0,
                                    .pid = thread->process->pid,
                                    .tid = thread->tid,
                                    .parent_pid = thread->process->parent_pid,
                                    .cpu = stat->cpu,
                                    .time = thread->times.looked_at,
                                    .weight = weight};
    memcpy(message.comm, stat->comm, sizeof message.comm - 1);
    watch_message_add(&looker->out, message, looker->body.data);
}

static void tell_refusal(struct looker *looker, struct watched_thread *thread)
{
    thread->process->is_refused = true;
    thread->process->refused_at = 0;
    tell(looker, thread, WATCH_REFUSED, 0);
}

/* Under Yama, a child can admit us only after its fork, so its first refusal may not last. */
static void meet_refusal(struct looker *looker, struct watched_thread *thread)
{
    struct watched_process *process = thread->process;
    if (process->is_refused || process->refused_at || !proc_is_running_code(thread->tid))
        return;
    if (process->is_newborn)
        process->refused_at = monotonic_ns();
    else
        tell_refusal(looker, thread);
}

static void review_refusal(struct looker *looker, struct watched_thread *thread, uint64_t patience)
{
    struct watched_process *process = thread->process;
    if (!process->refused_at)
        return;
    if (hold_is_pending(&looker->holder, thread->tid) || succeeds(pause_check(thread->tid)))
        process->refused_at = 0;
    else if (monotonic_ns() - process->refused_at >= patience)
        tell_refusal(looker, thread);
}

void look_back(struct looker *looker)
{
    map_for_each (entry, &looker->set.threads)
        review_refusal(looker, entry->pointer, 0);
}

/* A young process may be gone before the recorder can read these itself. */
static void tell_mappings(struct looker *looker, const struct watched_thread *thread)
{
    SCOPED(proc_maps_deinit) struct proc_maps maps = {0};
    error_destroy(proc_read_maps(thread->tid, &maps));
    vec_for_each (line, &maps.mappings) {
        if (!line->executable)
            continue;
        looker->body.size = 0;
        buffer_add(&looker->body, line, sizeof *line);
        buffer_add(&looker->body, line->path, strlen(line->path) + 1);
        tell(looker, thread, WATCH_MAPPING, 0);
    }
}

static bool holds_go(void *target, const struct elf_file *file, uint64_t bias)
{
    return (*(struct go_target *)target = go_target_of(file, bias)).curg_offset;
}

/* An interpreter may be loaded at any time, but is most likely to be soon after an exec. */
static void learn_process(struct looker *looker, struct watched_thread *thread)
{
    struct watched_process *process = thread->process;
    uint64_t now = thread->times.looked_at;
    if (process->image != thread->status.stat.image) {
        const struct watched_process *parent =
            map_find_pointer(&looker->set.processes, process->parent_pid);
        bool is_fork = !process->image && parent && parent->image == thread->status.stat.image;
        if (process->is_newborn && !process->image)
            tell(looker, thread, WATCH_FORK, 0);
        if (process->image || (process->is_newborn && !is_fork))
            tell(looker, thread, WATCH_EXEC, 0);
        process->image = thread->status.stat.image;
        process->salt = hash_pair(process->pid, now);
        process->image_seen_at = process->next_search = now;
        process->go = (struct go_target){0};
        process->has_python = is_fork && parent->has_python;
        if (process->has_python)
            process->python = parent->python;
        thread->pointer = 0;
        thread->python = (struct python_thread){0};
    }
    if (now < process->next_search)
        return;
    process->next_search = now + MIN(now - process->image_seen_at, LONGEST_SEARCH_INTERVAL);
    if (!process->go.curg_offset && (!process->has_python || process->uses_other_stacks))
        error_destroy(mapped_files_search(thread->tid, holds_go, &process->go));
    if (process->has_python)
        return;
    if (process->is_newborn && looker->settings->holds_runners)
        tell_mappings(looker, thread);
    struct python_interpreter found;
    enum python_support support = PYTHON_ABSENT;
    error_destroy(python_locate(thread->tid, &found, &support));
    process->has_python = support == PYTHON_SUPPORTED;
    if (process->has_python)
        process->python = found.target;
}

void look_ahead(struct looker *looker)
{
    map_for_each (entry, &looker->set.threads) {
        struct watched_thread *thread = entry->pointer;
        if (!thread->process->image && succeeds(proc_read_status(thread->tid, &thread->status)))
            learn_process(looker, thread);
    }
    watch_message_add(&looker->out, (struct watch_message){.kind = WATCH_READY}, "");
}

static struct registers registers_of(const struct proc_call *call)
{
    struct registers registers = {0};
    registers_set(&registers, REGISTER_SP, call->sp);
    registers_set(&registers, REGISTER_PC, call->pc);
    if (call->number >= 0) {
        registers_set(&registers, REGISTER_FIRST_ARGUMENT, call->arguments[0]);
        registers_mark_in_system_call(&registers);
    }
    return registers;
}

/* Only the pc, or nothing, where the stack could not be read. */
static void keep_leaf(struct looker *looker, const struct proc_call *call)
{
    struct watched_stack head = {0};
    if (call) {
        head.registers = registers_of(call);
        head.registers.known &= ~REGISTER_BIT(REGISTER_SP);
    }
    looker->body.size = 0;
    buffer_add(&looker->body, &head, sizeof head);
}

/* The copy is of one moment if the thread is in the same call before and after, and has not run. */
static bool read_sleeper(struct looker *looker, struct watched_thread *thread,
                         const struct proc_call *call)
{
    struct registers registers = registers_of(call);
    struct proc_call again;
    struct run_counts after;
    looker->body.size = 0;
    stack_reader_read(looker->reader, thread, &registers, &looker->body);
    return !proc_read_call(thread->process->pid, thread->tid, &again) &&
           !memcmp(call, &again, sizeof again) && watched_read_counts(thread, &after) &&
           !memcmp(&thread->times.counts, &after, sizeof after);
}

static void sample_sleeper(struct looker *looker, struct watched_thread *thread,
                           const struct proc_call *call)
{
    thread->was_missed = call && !read_sleeper(looker, thread, call);
    if (!call || thread->was_missed)
        keep_leaf(looker, call);
    tell(looker, thread, WATCH_SLEEPS, thread_times_take_sleep(&thread->times, looker->period));
    thread->is_asleep = true;
}

static void forget(struct looker *looker, struct watched_thread *thread)
{
    if (thread->process->refused_at && thread->process->thread_count == 1)
        tell_refusal(looker, thread);
    tell(looker, thread, WATCH_GONE, 0);
    watched_remove(&looker->set, thread);
}

/* `failure` is that of proc_read_call. False if the thread is gone. */
static bool catch_up(struct looker *looker, struct watched_thread *thread, int failure)
{
    struct run_counts counts;
    if (!succeeds(proc_read_status(thread->tid, &thread->status)) ||
        thread->status.pid != thread->process->pid || strchr("ZX", thread->status.stat.state) ||
        !watched_read_counts(thread, &counts))
        return false;
    if (thread->is_asleep)
        tell(looker, thread, WATCH_WOKE, 0);
    struct thread_times *times = &thread->times;
    struct switch_counts switches = {.voluntary = thread->status.voluntary_switches,
                                     .involuntary = thread->status.involuntary_switches};
    bool is_blocked = !failure || (failure != EBUSY && thread->status.stat.state != 'R');
    thread_times_advance(times, monotonic_ns(), counts, switches, thread->was_blocked, is_blocked);
    thread->was_blocked = is_blocked;
    thread->is_asleep = false;
    if (looker->settings->reads_sleepers && times->owed_preemption >= SHORTEST_DELAY) {
        tell(looker, thread, WATCH_DELAYED, times->owed_preemption);
        times->owed_preemption = 0;
    }
    return true;
}

bool look_at(struct looker *looker, struct watched_thread *thread)
{
    const struct watcher_settings *settings = looker->settings;
    review_refusal(looker, thread, ADMISSION_PATIENCE);
    struct run_counts counts;
    if (!watched_read_counts(thread, &counts)) {
        forget(looker, thread);
        return false;
    }
    if (thread->was_blocked && !thread->was_missed &&
        !memcmp(&counts, &thread->times.counts, sizeof counts)) {
        thread->times.looked_at = monotonic_ns();
        return false;
    }
    struct proc_call call;
    int failure = settings->reads_sleepers
                      ? proc_read_call(thread->process->pid, thread->tid, &call)
                      : EOPNOTSUPP;
    bool is_pending = hold_is_pending(&looker->holder, thread->tid);
    if (is_pending && failure && !thread->was_blocked)
        return false;
    if (!catch_up(looker, thread, failure)) {
        forget(looker, thread);
        return false;
    }
    if (thread->status.stat.is_exiting)
        return false;
    if (failure == EACCES || failure == EPERM)
        meet_refusal(looker, thread);
    if (thread->was_blocked ? !settings->reads_sleepers : !settings->holds_runners)
        return false;
    learn_process(looker, thread);
    if (thread->was_blocked) {
        sample_sleeper(looker, thread, failure ? NULL : &call);
        return false;
    }
    /* The search for an interpreter takes long, and a sleep must not be disturbed. */
    if (is_pending || thread->status.stat.state != 'R' ||
        (monotonic_ns() - thread->times.looked_at > LONGEST_GLANCE &&
         proc_read_call(thread->process->pid, thread->tid, &call) != EBUSY))
        return false;
    failure = hold_request(&looker->holder, thread->tid);
    if (failure == EPERM)
        meet_refusal(looker, thread);
    return !failure;
}

static bool is_waiting_call(int64_t call)
{
    static const int64_t calls[] = {
#ifdef SYS_poll /* newer processors have only the general forms */
        SYS_poll,      SYS_select,          SYS_epoll_wait,
#endif
        SYS_futex,     SYS_ppoll,           SYS_pselect6,        SYS_epoll_pwait,
        SYS_nanosleep, SYS_clock_nanosleep, SYS_wait4,           SYS_waitid,
        SYS_accept,    SYS_accept4,         SYS_rt_sigtimedwait, SYS_recvfrom};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (calls[i] == call)
            return true;
    return false;
}

/* A thread that has been woken seems to run while it still waits for a CPU. */
static bool was_waking(const struct thread_times *times, const struct held_thread *held,
                       struct run_counts counts)
{
    return counts.runs != times->counts.runs && held->registers.call >= 0 &&
           (is_waiting_call(held->registers.call) || !times->new_switches.involuntary);
}

/* A thread stops only as it leaves the kernel, so all its time since the look belongs there. */
static uint64_t take_time_since_look(struct looker *looker, struct watched_thread *thread)
{
    struct thread_times *times = &thread->times;
    int64_t before = times->owed_cpu + (int64_t)looker->period / 2;
    if (monotonic_ns() - times->looked_at < looker->period || !catch_up(looker, thread, EBUSY))
        return 0;
    int64_t added = MAX(times->owed_cpu - before, 0);
    times->owed_cpu -= added;
    return added;
}

static void sample_held(struct looker *looker, struct watched_thread *thread,
                        const struct held_thread *held)
{
    struct thread_times *times = &thread->times;
    struct run_counts counts;
    if (!watched_read_counts(thread, &counts))
        return;
    bool waits =
        !held->has_finished_call && (hold_met_wait(held) || was_waking(times, held, counts));
    times->switches.voluntary++; /* this stop is no sleep */
    if (held->is_stopping || held->registers.call == SYS_execve ||
        (waits && !looker->settings->reads_sleepers))
        return;
    struct registers registers = registers_from_pt_regs(held->registers.saved);
    if (waits)
        registers_mark_in_system_call(&registers);
    thread->pointer = held->registers.thread_pointer;
    looker->body.size = 0;
    stack_reader_read(looker->reader, thread, &registers, &looker->body);
    if (waits) {
        if (!thread->is_asleep)
            tell(looker, thread, WATCH_SLEEPS, thread_times_take_sleep(times, looker->period));
        thread->is_asleep = true;
        return;
    }
    uint64_t weight =
        held->has_finished_call ? 0 : thread_times_take_cpu(times, counts, looker->period);
    weight += take_time_since_look(looker, thread);
    if (thread->is_asleep)
        tell(looker, thread, WATCH_WOKE, 0);
    thread->is_asleep = false;
    tell(looker, thread, WATCH_RUNS, weight);
}

void look_at_stopped(struct looker *looker)
{
    for (struct held_thread held; hold_take_stopped(&looker->holder, &held);) {
        uint64_t start = monotonic_ns();
        struct watched_thread *thread = map_find_pointer(&looker->set.threads, held.tid);
        if (thread)
            sample_held(looker, thread, &held);
        uint64_t end = monotonic_ns();
        hold_release(&looker->holder, &held);
        if (thread)
            thread_times_note_hold(&thread->times, end - start);
    }
}
