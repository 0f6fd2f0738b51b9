/* Branch stacks without branch hardware: takes the stepping process's bursts as samples. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "record/capture.h"
#include "record/step/step_process.h"
#include "sys/proc.h"

enum { DEFAULT_BURST_RATE = 100, LAST_BURST_PATIENCE_MS = 2000 };

struct step_source {
    struct capture_source base;
    struct capture_request request;
    int socket;
    pid_t stepper;
    struct tracee *tracee; /* shared with the stepper */
    uint64_t period_ns, next_refresh;
    struct map images; /* by pid: the one whose mappings the pipeline has, or 0 if they are stale */
    bool has_ended, has_noted_refusal, has_noted_traps, has_noted_32_bit;
};

static struct error *refusal(int number, pid_t tid)
{
    return error_system(
        number,
        "cannot step %d with ptrace; close any debugger on it, and run as root or set "
        "kernel.yama.ptrace_scope=0",
        tid);
}

static bool knows_all_code(const struct pipeline *pipeline, pid_t pid, const struct burst *burst)
{
    for (uint32_t i = 0; i < burst->count; i++)
        if (!pipeline_is_mapped(pipeline, pid, burst->branches[i].from) ||
            !pipeline_is_mapped(pipeline, pid, burst->branches[i].to))
            return false;
    return true;
}

/* False if the process has meanwhile ended or run another program. */
static bool learn_mappings(struct step_source *source, const struct step_message *message,
                           struct record_origin origin)
{
    struct pipeline *pipeline = source->request.pipeline;
    /* A library may have been replaced by another at the same address. */
    bool is_stale = message->time >= source->next_refresh;
    bool is_known = map_find(&source->images, message->pid);
    struct map_entry *image = map_insert(&source->images, message->pid);
    if (image->value == message->image && !is_stale &&
        knows_all_code(pipeline, message->pid, &message->burst))
        return true;
    source->next_refresh = message->time + 100 * NS_PER_MS;
    char comm[COMM_SIZE];
    if (image->value != message->image && is_known && proc_read_comm(message->pid, comm)) {
        origin.tid = origin.pid;
        PIPELINE_ADD(pipeline, .kind = CAPTURED_EXEC, .origin = origin, .comm = comm);
    }
    PIPELINE_ADD(pipeline, .kind = CAPTURED_PROCESS, .origin = origin);
    struct proc_stat status;
    bool is_same =
        proc_read_stat(message->pid, message->tid, &status) && status.image == message->image;
    image->value = is_same ? message->image : 0;
    return is_same;
}

/* Neither cycles nor predictions can be seen by stepping, so those fields stay empty. */
static void take_burst(struct step_source *source, const struct step_message *message,
                       struct record_origin origin)
{
    if (!learn_mappings(source, message, origin)) {
        PIPELINE_ADD(source->request.pipeline, .kind = CAPTURED_LOST_SAMPLES, .origin = origin,
                     .lost_samples = 1);
        return;
    }
    source->base.cpu_time = message->user_ns;
    const struct burst *burst = &message->burst;
    struct perf_branch_entry entries[BURST_DEPTH] = {0};
    for (uint32_t i = 0; i < burst->count; i++) {
        struct perf_branch_entry *entry = &entries[burst->count - 1 - i];
        entry->from = burst->branches[i].from;
        entry->to = burst->branches[i].to;
        entry->type = burst->branches[i].type;
    }
    pipeline_add_sample(source->request.pipeline,
                        &(struct raw_sample){.origin = origin,
                                             .details = {.period = message->period_ns,
                                                         .branches = entries,
                                                         .branch_count = burst->count},
                                             .misc = PERF_RECORD_MISC_USER,
                                             .ip = message->ip});
}

static void note_refusal(struct step_source *source, const struct step_message *message)
{
    struct error *error = refusal(message->error, message->tid);
    if (!source->has_noted_refusal)
        observer_note(source->request.options->observer, "%s", error->message);
    source->has_noted_refusal = true;
    error_destroy(error);
}

static void note_left_out(struct step_source *source, bool *has_noted, pid_t pid, const char *why)
{
    if (!*has_noted)
        observer_note(source->request.options->observer, "process %d %s, so it is left out", pid,
                      why);
    *has_noted = true;
}

static void take_message(struct step_source *source, const struct step_message *message)
{
    struct record_origin origin = {
        .pid = message->pid, .tid = message->tid, .cpu = message->cpu, .time = message->time};
    if (message->kind == STEP_BURST) {
        take_burst(source, message, origin);
    } else if (message->kind == STEP_REFUSED) {
        note_refusal(source, message);
    } else if (message->kind == STEP_IGNORES_TRAPS) {
        note_left_out(source, &source->has_noted_traps, message->pid,
                      "ignores SIGTRAP, which stepping would undo");
    } else if (message->kind == STEP_32_BIT) {
        note_left_out(source, &source->has_noted_32_bit, message->pid,
                      "runs 32-bit code, which cannot be stepped");
    } else if (message->kind == STEP_THREAD_GONE) {
        PIPELINE_ADD(source->request.pipeline, .kind = CAPTURED_EXIT, .origin = origin,
                     .parent_pid = message->pid, .parent_tid = message->pid);
        if (message->pid == message->tid && map_find(&source->images, message->pid))
            map_insert(&source->images, message->pid)->value = 0;
    }
}

/* False if nothing came in time. */
static bool receive(struct step_source *source, int timeout_ms, int other_fd)
{
    struct pollfd waits[] = {{.fd = source->socket, .events = POLLIN},
                             {.fd = other_fd, .events = POLLIN}};
    if (poll(waits, COUNT_OF(waits), timeout_ms) <= 0 || !waits[0].revents)
        return false;
    struct step_message message;
    source->has_ended = recv(source->socket, &message, sizeof message, 0) != sizeof message;
    if (!source->has_ended)
        take_message(source, &message);
    else
        tracee_restore_cpus(source->tracee);
    return !source->has_ended;
}

static struct error *stepper_died(void)
{
    return error_new("the stepping process has died; record again");
}

static struct error *poll_bursts(struct capture_source *base, uint64_t timeout_ns)
{
    struct step_source *source = (struct step_source *)base;
    const struct child *child = source->request.child;
    for (struct process_change change; pipeline_take_change(source->request.pipeline, &change);)
        if (change.is_gone)
            map_remove(&source->images, change.pid);
    receive(source, (int)(ROUND_UP(timeout_ns, NS_PER_MS) / NS_PER_MS),
            child->pid ? child->exit_fd : -1);
    return source->has_ended ? stepper_died() : NULL;
}

static void begin_stepping(struct capture_source *base)
{
    send(((struct step_source *)base)->socket, "", 1, MSG_NOSIGNAL);
}

static struct error *start(struct capture_source *base)
{
    if (!((struct step_source *)base)->request.options->delay_ns)
        begin_stepping(base);
    return NULL;
}

static struct error *stop(struct capture_source *base)
{
    struct step_source *source = (struct step_source *)base;
    shutdown(source->socket, SHUT_WR);
    while (receive(source, LAST_BURST_PATIENCE_MS, -1))
        ;
    return NULL;
}

/* The stepper is never killed: it may still have a thread to release. */
static void destroy(struct capture_source *base)
{
    struct step_source *source = (struct step_source *)base;
    close(source->socket);
    if (source->stepper > 0)
        waitpid(source->stepper, NULL, source->has_ended ? 0 : WNOHANG);
    if (source->tracee)
        munmap(source->tracee, sizeof *source->tracee);
    map_deinit(&source->images);
    vec_deinit(&base->events);
    free(source);
}

static struct error *check_access(const u32_vec *ids)
{
    vec_for_each (id, ids) {
        SCOPED(memory_close_code) struct target_memory memory;
        if (!memory_open_code(&memory, (pid_t)*id))
            return refusal(errno, *id);
    }
    return NULL;
}

static struct error *check_options(const struct record_options *options)
{
    if (options->system_wide || options->cpus || options->cgroups)
        return error_usage("--step follows a command, -p or -t; leave out -a, -C and -G");
    if (options->off_cpu || options->period || (options->events && options->events->events.count))
        return error_usage("--step samples by CPU time; leave out -e, -c and --off-cpu, and set "
                           "the rate with -F");
    if (options->switch_events)
        return error_usage("--step cannot record --switch-events; leave out one of them");
    uint64_t harmless =
        PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_TYPE_SAVE;
    if (options->branch_sample_type & ~harmless)
        return error_usage("--step records every branch in user mode; use -b in place of -j");
    TRY(check_access(&options->pids));
    return check_access(&options->tids);
}

/* Where Yama allows only ancestors to trace, this admits the recorder's other child too. */
static void admit_stepper(void *context UNUSED)
{
    prctl(PR_SET_PTRACER, getppid());
}

static struct error *launch(struct step_source *source, int stepper_end)
{
    const struct record_options *options = source->request.options;
    struct child *child = source->request.child;
    struct child_options command = options->command;
    command.before_exec = admit_stepper;
    if (command.arguments)
        TRY(child_start(child, &command));
    void *shared = mmap(NULL, sizeof *source->tracee, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return error_system(errno, "cannot share memory with the stepping process");
    source->tracee = shared;
    source->stepper = fork();
    if (source->stepper == 0)
        step_process_run(stepper_end, options, record_follows_command(options) ? child->pid : 0,
                         source->period_ns, source->tracee);
    return source->stepper < 0 ? error_system(errno, "cannot start the stepping process") : NULL;
}

static struct written_event burst_event(uint64_t period_ns)
{
    struct written_event event = {.name = "task-clock:u"};
    event.attr = (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = period_ns,
        .sample_type = PERF_SAMPLE_BRANCH_STACK,
        .exclude_kernel = true,
        .exclude_hv = true,
        .branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER |
                              PERF_SAMPLE_BRANCH_TYPE_SAVE | PERF_SAMPLE_BRANCH_NO_CYCLES |
                              PERF_SAMPLE_BRANCH_NO_FLAGS,
    };
    return event;
}

static struct error *create(const struct capture_request *request, struct capture_source **created)
{
    TRY(check_options(request->options));
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return error_system(errno, "cannot make a socket for the stepping process");
    struct step_source *source = xcalloc(1, sizeof *source);
    *source = (struct step_source){
        .base = {.method = &step_method}, .request = *request, .socket = ends[0]};
    source->period_ns = NS_PER_SECOND / (request->options->frequency ?: DEFAULT_BURST_RATE) ?: 1;
    vec_push(&source->base.events, burst_event(source->period_ns));
    struct error *error = launch(source, ends[1]);
    close(ends[1]);
    if (!error && !receive(source, -1, -1))
        error = stepper_died();
    if (error)
        destroy(&source->base);
    else
        *created = &source->base;
    return error;
}

const struct capture_method step_method = {
    .name = "step",
    .create = create,
    .start = start,
    .end_delay = begin_stepping,
    .poll = poll_bursts,
    .stop = stop,
    .destroy = destroy,
};
