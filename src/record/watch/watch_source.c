#include "record/watch/watch_source.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "events/perf_event.h"
#include "record/watch/watch_messages.h"
#include "sys/folder.h"

/* Stacks that never come out whole cost at most one part in this of a core. */
#define MAP_READING_SHARE 100

enum { RECEIVED_AT_ONCE = 256 << 10, MOST_RECEIVED = 8 << 20 };

struct followed_thread {
    uint64_t asleep_at; /* when it was first seen so; 0 once the wait is over */
    uint64_t preempted; /* ns that wait for the stack of its next CPU sample */
    char comm[16];
};

struct error *watch_check(void)
{
    TRY(proc_check_own());
    SCOPED_FREE char *counts = folder_read_line("/proc/self/schedstat");
    struct proc_call call;
    if (!counts || !strcmp(counts, "0 0 0") || proc_read_call(getpid(), getpid(), &call) == ENOENT)
        return error_new("this kernel does not show threads' schedstat and syscall in /proc");
    return NULL;
}

static void *run_thread(void *context)
{
    struct watch_source *watch = context;
    watcher_run(&watch->settings, watch->far_socket);
    return NULL;
}

/* Whatever stops or kills corecut, by its group or by its name, this process lets go in order. */
static bool start_process(struct watch_source *watch)
{
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    watch->process = fork();
    if (!watch->process) {
        setpgid(0, 0);
        prctl(PR_SET_NAME, "thread-watcher");
        dup2(watch->far_socket, 0);
        closefrom(1);
        watcher_run(&watch->settings, 0);
        _exit(0);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    close(watch->far_socket);
    watch->far_socket = -1;
    return watch->process > 0;
}

struct error *watch_open(struct watch_source *watch)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return error_system(errno, "cannot make a socket; raise ulimit -n");
    watch->socket = ends[0];
    watch->far_socket = ends[1];
    watch->is_open = true;
    setsockopt(watch->far_socket, SOL_SOCKET, SO_SNDBUF, &(int){MOST_RECEIVED}, sizeof(int));
    perf_raise_file_limit();
    watch->off_cpu_event = watch->source->events.count;
    if (watch->settings.reads_sleepers)
        vec_push(&watch->source->events,
                 (struct written_event){.attr = {.type = PERF_TYPE_SOFTWARE,
                                                 .size = sizeof(struct perf_event_attr),
                                                 .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
                                                 .sample_period = 1},
                                        .name = OFF_CPU_EVENT_NAME,
                                        .leader = watch->off_cpu_event});
    /* Under Yama, only a thread of the command's ancestor may read it unasked. */
    if (watch->settings.holds_runners ? start_process(watch)
                                      : background_start(&watch->thread, run_thread, watch))
        return NULL;
    return error_new("cannot start a thread or process to watch the targets; raise ulimit -u");
}

void watch_follow(struct watch_source *watch, pid_t pid)
{
    if (!watch->has_started)
        return;
    watch->python_epoch = watch->source->python_epoch;
    struct watch_order order = {.python_epoch = watch->python_epoch, .pid = pid};
    send(watch->socket, &order, sizeof order, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void watch_start(struct watch_source *watch)
{
    watch->has_started = watch->is_open;
    watch_follow(watch, 0);
    if (watch->settings.first_period)
        recv(watch->socket, &(struct watch_message){0}, sizeof(struct watch_message), MSG_WAITALL);
}

static bool receive_some(struct watch_source *watch, int flags)
{
    struct buffer *received = &watch->received;
    ssize_t size =
        recv(watch->socket, buffer_reserve(received, RECEIVED_AT_ONCE), RECEIVED_AT_ONCE, flags);
    received->size += MAX(size, 0);
    watch->has_ended = !size || (size < 0 && errno != EAGAIN && errno != EINTR);
    return size > 0;
}

void watch_receive(struct watch_source *watch)
{
    if (!watch->is_open)
        return;
    if (watch->python_epoch != watch->source->python_epoch)
        watch_follow(watch, 0);
    struct buffer *received = &watch->received;
    if (watch->delivered)
        memmove(received->data, received->data + watch->delivered,
                received->size -= watch->delivered);
    watch->delivered = 0;
    while (received->size < MOST_RECEIVED && receive_some(watch, MSG_DONTWAIT))
        continue;
}

void watch_stop(struct watch_source *watch)
{
    if (!watch->is_open)
        return;
    shutdown(watch->socket, SHUT_WR);
    while (!watch->has_ended && (watch->thread.is_running || watch->process > 0))
        receive_some(watch, 0);
}

void watch_deinit(struct watch_source *watch)
{
    watch_stop(watch);
    background_wait(&watch->thread);
    vec_deinit(&watch->settings.pids);
    if (!watch->is_open)
        return;
    /* It outlives us if a thread is still in a call that it must see to the end. */
    for (int tries = 0;
         tries < 100 && watch->process > 0 && !waitpid(watch->process, NULL, WNOHANG); tries++)
        usleep(1000);
    scoped_close(&watch->socket);
    scoped_close(&watch->far_socket);
    buffer_deinit(&watch->received);
    map_for_each (entry, &watch->threads)
        free(entry->pointer);
    map_deinit(&watch->threads);
    map_deinit(&watch->map_readings);
}

static void end_wait(struct watch_source *watch, struct followed_thread *thread,
                     struct record_origin origin)
{
    if (thread->asleep_at)
        PIPELINE_ADD(watch->pipeline, .kind = CAPTURED_SWITCH_IN, .origin = origin);
    thread->asleep_at = 0;
}

void watch_end_wait(struct watch_source *watch, struct record_origin origin)
{
    struct followed_thread *thread = map_find_pointer(&watch->threads, (uint32_t)origin.tid);
    if (!thread || thread->asleep_at >= origin.time)
        return;
    /* It was last seen asleep about this long ago. */
    origin.time = MAX(thread->asleep_at, origin.time - watch->settings.period / 2);
    end_wait(watch, thread, origin);
}

static bool start_wait(struct watch_source *watch, struct raw_sample sample, uint64_t waited)
{
    sample.origin.event = watch->off_cpu_event;
    sample.origin.time -= waited;
    sample.starts_wait = true;
    sample.wait_slack = waited + watch->settings.period / 2;
    return pipeline_add_sample(watch->pipeline, &sample);
}

void watch_charge_preemption(struct watch_source *watch, const struct raw_sample *sample)
{
    struct followed_thread *thread =
        map_find_pointer(&watch->threads, (uint32_t)sample->origin.tid);
    if (!thread || !thread->preempted || thread->asleep_at)
        return;
    struct raw_sample wait = *sample;
    wait.was_preempted = true;
    start_wait(watch, wait, thread->preempted);
    PIPELINE_ADD(watch->pipeline, .kind = CAPTURED_SWITCH_IN, .origin = sample->origin);
    thread->preempted = 0;
}

static void add_if_missing(struct watch_source *watch, pid_t pid, const struct proc_mapping *line)
{
    if (!line->executable || pipeline_is_mapped(watch->pipeline, pid, line->end - 1))
        return;
    struct mapping_description mapping = describe_live_mapping(pid, line);
    PIPELINE_ADD(watch->pipeline, .kind = CAPTURED_MAPPING, .mapping = &mapping);
}

/* The agent tells of new libraries only with a sample, but describes them better than /proc does.
 */
static void add_missing_mappings(struct watch_source *watch, struct record_origin origin)
{
    SCOPED(proc_maps_deinit) struct proc_maps maps = {0};
    error_destroy(proc_read_maps(origin.tid, &maps));
    vec_for_each (line, &maps.mappings)
        add_if_missing(watch, origin.pid, line);
}

/* Nothing announces a new mapping, so they are read again when a stack leads outside them. */
static bool read_mappings(struct watch_source *watch, struct record_origin origin, bool is_urgent)
{
    struct map_entry *latest = map_insert(&watch->map_readings, (uint32_t)origin.pid);
    if (origin.time <
        latest->value + (is_urgent ? 0 : watch->map_reading_ns * watch->futile_readings))
        return false;
    latest->value = monotonic_ns();
    uint64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if (watch->settings.holds_runners)
        PIPELINE_ADD(watch->pipeline, .kind = CAPTURED_PROCESS, .origin = origin);
    else
        add_missing_mappings(watch, origin);
    watch->map_reading_ns = MIN(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start, 2 * NS_PER_MS);
    return true;
}

static bool find_more_code(void *context, struct record_origin origin)
{
    struct watch_source *watch = context;
    return watch->has_sought_code = read_mappings(watch, origin, false);
}

static void take_stack(struct watch_source *watch, struct followed_thread *thread,
                       const struct watch_message *message, struct record_origin origin)
{
    const struct watched_stack *head = (const void *)(message + 1);
    const struct python_stack *python = (const void *)(head + 1);
    struct user_state user = {.registers = head->registers,
                              .stacks[0] = {.address = head->address,
                                            .bytes = (const char *)python + head->python_size,
                                            .size = head->size},
                              .has_python = head->python_size};
    user.outer =
        cursor_over((const char *)user.stacks[0].bytes + head->size, head->outer_size, false);
    if (user.has_python)
        user.python = (struct python_frames){.items = python->frames,
                                             .count = python->count,
                                             .end = python->end,
                                             .held_gil = python->held_gil};
    struct raw_sample sample = {.origin = origin,
                                .details.period = message->weight,
                                .misc = PERF_RECORD_MISC_USER,
                                .ip = user.registers.values[REGISTER_PC],
                                .user = &user};
    if (sample.ip && !pipeline_is_mapped(watch->pipeline, origin.pid, sample.ip))
        read_mappings(watch, origin, true);
    if (strcmp(thread->comm, message->comm) != 0)
        PIPELINE_ADD(watch->pipeline, .kind = CAPTURED_COMM, .origin = origin,
                     .comm = strcpy(thread->comm, message->comm));
    if (message->kind == WATCH_SLEEPS) {
        /* A sleep may be long, so its stack is worth a second try. */
        if (!start_wait(watch, sample, message->weight) && head->size &&
            read_mappings(watch, origin, true))
            start_wait(watch, sample, message->weight);
        thread->asleep_at = origin.time;
    } else if (message->weight) {
        watch_charge_preemption(watch, &sample);
        watch->sampled_time += message->weight;
        sample.find_more_code = find_more_code;
        sample.context = watch;
        watch->has_sought_code = false;
        bool is_whole = pipeline_add_sample(watch->pipeline, &sample);
        if (watch->has_sought_code)
            watch->futile_readings =
                is_whole ? 0 : MIN(watch->futile_readings + 1, MAP_READING_SHARE);
    }
}

/* The agent, where there is one, tells of these itself. */
static void take_new_image(struct watch_source *watch, const struct watch_message *message,
                           struct record_origin origin)
{
    origin.tid = origin.pid;
    map_remove(&watch->map_readings, (uint32_t)origin.pid);
    if (message->kind == WATCH_FORK)
        PIPELINE_ADD(watch->pipeline, .kind = CAPTURED_FORK, .origin = origin,
                     .parent_pid = message->parent_pid, .parent_tid = message->parent_pid);
    else
        PIPELINE_ADD(watch->pipeline, .kind = CAPTURED_EXEC, .origin = origin,
                     .comm = message->comm);
}

static void take_end(struct watch_source *watch, const struct watch_message *message,
                     struct record_origin origin)
{
    free(map_find_pointer(&watch->threads, (uint32_t)origin.tid));
    map_remove(&watch->threads, (uint32_t)origin.tid);
    if (origin.pid == origin.tid)
        map_remove(&watch->map_readings, (uint32_t)origin.pid);
    /* The agent still has the time of a process's exit to tell. */
    if (watch->settings.holds_runners || origin.pid != origin.tid)
        PIPELINE_ADD(watch->pipeline, .kind = CAPTURED_EXIT, .origin = origin,
                     .parent_pid = message->parent_pid, .parent_tid = message->parent_pid);
}

static void note_refusal(struct watch_source *watch, pid_t pid)
{
    if (!watch->has_noted_refusal)
        observer_note(watch->observer,
                      "process %d cannot be %s, so stacks are missing; another profiler or "
                      "a debugger may have it; if it is not dumpable, or "
                      "kernel.yama.ptrace_scope forbids it, record as root",
                      pid, watch->settings.holds_runners ? "held" : "read while it sleeps");
    watch->has_noted_refusal = true;
}

static void take(struct watch_source *watch, const struct watch_message *message)
{
    if (message->kind == WATCH_PIECE) {
        PIPELINE_ADD(watch->pipeline, .kind = CAPTURED_PYTHON_PIECE, .piece = message + 1,
                     .piece_size = message->size);
        return;
    }
    struct record_origin origin = {
        .pid = message->pid, .tid = message->tid, .cpu = message->cpu, .time = message->time};
    struct map_entry *entry = map_insert(&watch->threads, (uint32_t)origin.tid);
    struct followed_thread *thread = entry->pointer = entry->pointer ?: xcalloc(1, sizeof *thread);
    if (message->kind == WATCH_WOKE || message->kind == WATCH_GONE)
        end_wait(watch, thread, origin);
    if (message->kind == WATCH_RUNS || message->kind == WATCH_SLEEPS) {
        take_stack(watch, thread, message, origin);
    } else if (message->kind == WATCH_MAPPING) {
        struct proc_mapping line = *(const struct proc_mapping *)(message + 1);
        line.path = (const char *)(message + 1) + sizeof line;
        add_if_missing(watch, origin.pid, &line);
    } else if (message->kind == WATCH_DELAYED) {
        thread->preempted += message->weight;
    } else if (message->kind == WATCH_GONE) {
        take_end(watch, message, origin);
    } else if (message->kind == WATCH_REFUSED) {
        note_refusal(watch, origin.pid);
    } else if (message->kind != WATCH_WOKE && watch->settings.holds_runners) {
        take_new_image(watch, message, origin);
    }
}

void watch_deliver(struct watch_source *watch, uint64_t until)
{
    for (size_t left; (left = watch->received.size - watch->delivered);) {
        const struct watch_message *message =
            (const void *)(watch->received.data + watch->delivered);
        if (left < sizeof *message || left - sizeof *message < ROUND_UP(message->size, 8) ||
            message->time > until)
            return;
        watch->delivered += sizeof *message + ROUND_UP(message->size, 8);
        take(watch, message);
    }
}
