#include "record/kernel/bpf_capture.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/background.h"
#include "base/embedded.h"
#include "base/fs/file.h"
#include "events/perf_event.h"
#include "python/interpreter.h"
#include "sys/bpf_hazard.h"
#include "sys/privileges.h"
#include "sys/proc.h"
#include "unwind/go.h"

#define MOST_LATE_CHILDREN 8192 /* born while the programs load */
#define INITIAL_PID_NAMESPACE 0xeffffffcU
#define KERNEL_TYPES "/sys/kernel/btf/vmlinux"
/* A capture and its sample come microseconds apart, unless the hypervisor takes the CPU away. */
#define LONGEST_DELAY_NS (20 * NS_PER_MS)
#define CLOSING_THREADS 128

extern const struct embedded_file capture_object;

/* A CPU's captures, in order of time. */
struct cpu_queue {
    VEC(const struct captured_thread *) captures;
    size_t next;
    struct buffer kept;   /* those that outlived a release */
    uint64_t served_time; /* of the capture that was found last */
    uint32_t served_event;
};

struct bpf_capture {
    struct bpf_object *object;
    struct bpf_program *on_sample, *on_tracepoint, *on_probe, *list_sleepers, *on_switch,
        *after_switch;
    struct bpf_link *on_new_task, *switch_hook, *waking_hook;
    uint32_t cpus;
    int ring_fd, processes_fd, programs_fd, go_targets_fd;
    struct map go_pids;               /* a set */
    struct map examined_programs;     /* a set */
    struct map tracepoint_fds;        /* by the tracepoint's id */
    struct capture_controls controls; /* as the programs have them */
    uint64_t halvings_since;
    uint32_t earlier_halvings;
    /* The kernel maps the data twice in a row, so no record wraps. */
    size_t ring_size;
    uint64_t *consumer_position;
    const uint64_t *producer_position;
    uint64_t position;
    uint64_t most_used;
    uint64_t full_at; /* the latest time that the ring may have turned a capture away */
    VEC(struct cpu_queue) queues;
};

static struct error *check_machine(const struct bpf_capture_needs *needs)
{
    struct privileges held = privileges_of_this_process();
    if (!held.bpf || !held.perfmon)
        return error_new(geteuid()
                             ? "BPF needs root; use sudo"
                             : "BPF needs CAP_BPF and CAP_PERFMON; add them to the container");
    if (access(KERNEL_TYPES, R_OK))
        return error_new("this kernel has no BTF; use one built with CONFIG_DEBUG_INFO_BTF");
    if (HOST_TRAPS_BEFORE_ACCESS && needs->breakpoints)
        TRY(bpf_hazard_check_breakpoints());
    return needs->accepts_freezing_kernel ? NULL : bpf_hazard_check();
}

static struct error *explain_failure(int failure)
{
    if (failure == EPERM || failure == ENOSYS)
        return error_system(failure,
                            "BPF is refused; corecut doctor shows which policy is in the way");
    if (libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, BPF_FUNC_loop, NULL) == 0)
        return error_new("this kernel's BPF is too old; use Linux 5.17 or later");
    return error_system(failure, "the kernel rejects the BPF program; CORECUT_BPF_LOG=1 shows why");
}

static struct bpf_program *choose_program(struct bpf_object *object, const char *name, bool wanted)
{
    struct bpf_program *program = bpf_object__find_program_by_name(object, name);
    bpf_program__set_autoload(program, wanted);
    return program;
}

static bool name_targets(struct bpf_object *object, const u32_vec *ids, uint32_t kind)
{
    int fd = bpf_object__find_map_fd_by_name(object, "named");
    vec_for_each (id, ids) {
        struct named_target target = {.named_at = monotonic_ns()};
        bpf_map_lookup_elem(fd, id, &target);
        target.kinds |= kind;
        if (bpf_map_update_elem(fd, id, &target, BPF_ANY))
            return false;
    }
    return true;
}

static struct error *load(struct bpf_capture *capture, const struct bpf_capture_needs *needs)
{
    if (!getenv("CORECUT_BPF_LOG"))
        libbpf_set_print(NULL);
    LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "corecut");
    /* libelf wants the image aligned. */
    SCOPED_FREE void *image =
        memcpy(xmalloc(capture_object.size), capture_object.data, capture_object.size);
    struct bpf_object *object = bpf_object__open_mem(image, capture_object.size, &options);
    if (libbpf_get_error(object))
        return explain_failure(errno);
    capture->object = object;
    capture->on_sample = choose_program(object, "on_sample", needs->samples);
    capture->on_tracepoint = choose_program(object, "on_tracepoint", needs->tracepoints);
    capture->on_probe = choose_program(object, "on_probe", needs->probes);
    capture->list_sleepers =
        choose_program(object, "list_sleepers", needs->sleepers || needs->switches);
    capture->on_switch = choose_program(object, "on_switch", needs->switches);
    bool is_new =
        needs->switches && libbpf_find_vmlinux_btf_id("sched_exit_tp", BPF_TRACE_RAW_TP) > 0;
    struct bpf_program *recent = choose_program(object, "after_switch", is_new);
    struct bpf_program *old =
        choose_program(object, "after_switch_of_old", needs->switches && !is_new);
    capture->after_switch = is_new ? recent : old;
    size_t named = needs->processes.count + needs->threads.count;
    struct bpf_program *on_new_task =
        choose_program(object, "on_new_task", named && needs->follows_descendants);

    uint64_t pid_namespace = proc_namespace_of(0, "pid").inode;
    struct capture_settings settings = {
        .wake_size = needs->ring_size / 8,
        .pid_namespace = pid_namespace == INITIAL_PID_NAMESPACE ? 0 : pid_namespace,
        .follows_all = !named,
        .takes_waits = needs->takes_waits,
        .cpus = capture->cpus,
    };
    struct bpf_map *ring = bpf_object__find_map_by_name(object, "ring");
    bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"), &settings,
                               sizeof settings);
    bpf_map__set_max_entries(ring, needs->ring_size);
    bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "workspaces"),
                             capture->queues.count);
    bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "named"),
                             named + MOST_LATE_CHILDREN);
    if (bpf_object__load(object) || !name_targets(object, &needs->processes, NAMED_PROCESS) ||
        !name_targets(object, &needs->threads, NAMED_THREAD))
        return explain_failure(errno);
    if (bpf_program__autoload(on_new_task)) {
        capture->on_new_task = bpf_program__attach_trace(on_new_task);
        if (!capture->on_new_task)
            return explain_failure(errno);
    }
    capture->ring_fd = bpf_map__fd(ring);
    capture->processes_fd = bpf_object__find_map_fd_by_name(object, "processes");
    capture->go_targets_fd = bpf_object__find_map_fd_by_name(object, "go_targets");
    capture->programs_fd = bpf_object__find_map_fd_by_name(object, "programs");
    return NULL;
}

static size_t producer_map_size(const struct bpf_capture *capture)
{
    return getpagesize() + 2 * capture->ring_size;
}

static struct error *map_ring(struct bpf_capture *capture)
{
    size_t page = getpagesize();
    void *memory = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, capture->ring_fd, 0);
    if (memory != MAP_FAILED) {
        capture->consumer_position = memory;
        memory = mmap(NULL, producer_map_size(capture), PROT_READ, MAP_SHARED, capture->ring_fd,
                      (off_t)page);
    }
    if (memory == MAP_FAILED)
        return error_system(errno, "cannot map BPF's ring; lower -m");
    capture->producer_position = memory;
    return NULL;
}

struct error *bpf_capture_create(const struct bpf_capture_needs *needs,
                                 struct bpf_capture **capture)
{
    TRY(check_machine(needs));
    struct bpf_capture *made = xcalloc(1, sizeof *made);
    made->ring_size = needs->ring_size;
    made->cpus = MAX(libbpf_num_possible_cpus(), 1);
    vec_extend_to(&made->queues, (needs->switches ? 2UL : 1UL) * made->cpus);
    struct error *error = load(made, needs) ?: map_ring(made);
    if (error)
        bpf_capture_destroy(made);
    else
        *capture = made;
    if (!error || !needs->switches)
        return error;
    /* The kernel may lack these hooks, or refuse them. Every wait is then sampled. */
    error_destroy(error);
    struct bpf_capture_needs fewer = *needs;
    fewer.switches = false;
    return bpf_capture_create(&fewer, capture);
}

struct error *bpf_capture_follow(struct bpf_capture *capture, const u32_vec *processes)
{
    return name_targets(capture->object, processes, NAMED_PROCESS) ? NULL : explain_failure(errno);
}

static void *close_one(void *fd)
{
    close((int)(intptr_t)fd);
    return NULL;
}

/* Taking a program off a tracepoint waits tens of ms for the kernel, and threads share one wait. */
static void detach_from_tracepoints(const struct map *fds)
{
    struct background closers[CLOSING_THREADS] = {0};
    size_t started = 0;
    map_for_each (entry, fds) {
        struct background *closer = &closers[started++ % COUNT_OF(closers)];
        background_wait(closer);
        if (!background_start(closer, close_one, entry->pointer))
            close_one(entry->pointer);
    }
    for (size_t i = 0; i < COUNT_OF(closers); i++)
        background_wait(&closers[i]);
}

void bpf_capture_destroy(struct bpf_capture *capture)
{
    if (!capture)
        return;
    if (capture->consumer_position)
        munmap(capture->consumer_position, getpagesize());
    if (capture->producer_position)
        munmap((void *)capture->producer_position, producer_map_size(capture));
    detach_from_tracepoints(&capture->tracepoint_fds);
    map_deinit(&capture->tracepoint_fds);
    map_deinit(&capture->examined_programs);
    map_deinit(&capture->go_pids);
    bpf_link__destroy(capture->on_new_task);
    bpf_link__destroy(capture->switch_hook);
    bpf_link__destroy(capture->waking_hook);
    bpf_object__close(capture->object);
    vec_for_each (queue, &capture->queues) {
        vec_deinit(&queue->captures);
        buffer_deinit(&queue->kept);
    }
    vec_deinit(&capture->queues);
    free(capture);
}

/*
 * A tracepoint takes a program once, and runs it for all of its events. It gets it through an event
 * of our own, since some kernels take the program away when any task that inherited it exits.
 */
static int attach_to_tracepoint(struct bpf_capture *capture, uint64_t id)
{
    if (map_find(&capture->tracepoint_fds, id))
        return 0;
    struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT, .config = id, .disabled = true};
    int fd = perf_event_try(&attr, (struct perf_target){.cpu = -1, .group_fd = -1});
    if (fd < 0)
        return -1;
    map_insert(&capture->tracepoint_fds, id)->value = fd;
    int result = ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(capture->on_tracepoint));
    if (result && errno == EINVAL && bpf_program__autoload(capture->on_probe))
        return ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(capture->on_probe));
    return result;
}

struct error *bpf_capture_attach(struct bpf_capture *capture, const struct event_spec *event,
                                 int event_fd)
{
    int result = event->attr.type == PERF_TYPE_TRACEPOINT
                     ? attach_to_tracepoint(capture, event->attr.config)
                     : ioctl(event_fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(capture->on_sample));
    if (result == 0)
        return NULL;
    return error_system(errno, "BPF cannot attach to %s; record that event by itself", event->name);
}

int bpf_capture_fd(const struct bpf_capture *capture)
{
    return capture->ring_fd;
}

bool bpf_capture_set_python(struct bpf_capture *capture, int32_t pid,
                            const struct python_target *python)
{
    if (python)
        return !bpf_map_update_elem(capture->processes_fd, &pid, python, BPF_ANY);
    bpf_map_delete_elem(capture->processes_fd, &pid);
    return true;
}

void bpf_capture_set_go(struct bpf_capture *capture, int32_t pid, struct go_target go)
{
    struct program_key key = key_of_process(pid);
    if (go.curg_offset) {
        map_insert(&capture->go_pids, pid);
        bpf_map_update_elem(capture->go_targets_fd, &key, &go, BPF_ANY);
    } else if (map_find(&capture->go_pids, pid)) {
        map_remove(&capture->go_pids, pid);
        bpf_map_delete_elem(capture->go_targets_fd, &key);
    }
}

void bpf_capture_expect(struct bpf_capture *capture, const char *path)
{
    struct stat status;
    if (stat(path, &status) ||
        map_insert(&capture->examined_programs, hash_pair(status.st_ino, status.st_size))->value++)
        return;
    SCOPED(elf_file_scoped) struct elf_file *file = NULL;
    error_destroy(elf_file_open(path, &file));
    if (!file)
        return;
    struct program_key key = {.inode = file->inode, .size = file->size};
    struct go_target go = go_target_of(file, 0);
    if (go.curg_offset && !go.offset_address)
        bpf_map_update_elem(capture->go_targets_fd, &key, &go, BPF_ANY);
    struct python_interpreter found;
    if (python_recognise(file, &found) != PYTHON_SUPPORTED)
        return;
    found = python_interpreter_at(&found, -found.code_start);
    bpf_map_update_elem(capture->programs_fd, &key, &found.target, BPF_ANY);
}

/* `start` is where the unread part began, as the programs last saw it. */
static void note_if_full(struct bpf_capture *capture, uint64_t start)
{
    uint64_t used = __atomic_load_n(capture->producer_position, __ATOMIC_SEQ_CST) - start;
    capture->most_used = MAX(capture->most_used, used);
    if (used + BPF_RINGBUF_HDR_SZ + CAPTURE_SHORT_SIZE >= capture->ring_size)
        capture->full_at = monotonic_ns();
}

static void send_controls(const struct bpf_capture *capture)
{
    bpf_map_update_elem(bpf_object__find_map_fd_by_name(capture->object, "controls"),
                        &(uint32_t){0}, &capture->controls, BPF_ANY);
}

void bpf_capture_set_python_epoch(struct bpf_capture *capture, uint32_t epoch)
{
    if (epoch == capture->controls.python_epoch)
        return;
    capture->controls.python_epoch = epoch;
    send_controls(capture);
}

void bpf_capture_set_halvings(struct bpf_capture *capture, uint32_t halvings)
{
    if (halvings == capture->controls.halvings)
        return;
    capture->earlier_halvings = capture->controls.halvings;
    capture->controls.halvings = halvings;
    send_controls(capture);
    capture->halvings_since = monotonic_ns();
}

void bpf_capture_sample_waits_from(struct bpf_capture *capture, uint64_t time)
{
    capture->controls.samples_waits_from = time;
    send_controls(capture);
}

bool bpf_capture_hook_switches(struct bpf_capture *capture)
{
    bpf_capture_sample_waits_from(capture, UINT64_MAX);
    if (bpf_program__autoload(capture->on_switch))
        capture->waking_hook = bpf_program__attach_trace(capture->after_switch);
    if (capture->waking_hook)
        capture->switch_hook = bpf_program__attach_trace(capture->on_switch);
    return capture->switch_hook;
}

uint64_t bpf_capture_unhook_switches(struct bpf_capture *capture)
{
    bpf_link__destroy(capture->switch_hook);
    capture->switch_hook = NULL;
    uint64_t lost = 0;
    bpf_map_lookup_elem(bpf_object__find_map_fd_by_name(capture->object, ".data.lost"),
                        &(uint32_t){0}, &lost);
    return lost;
}

double bpf_capture_collect(struct bpf_capture *capture, struct pipeline *pipeline,
                           void (*take_waking)(void *context, const void *waking, size_t size),
                           void *context)
{
    const char *data = (const char *)capture->producer_position + getpagesize();
    uint64_t end = __atomic_load_n(capture->producer_position, __ATOMIC_ACQUIRE);
    double used = (double)(end - capture->position) / (double)capture->ring_size;
    note_if_full(capture, capture->position);
    while (capture->position < end) {
        const char *record = data + (capture->position & (capture->ring_size - 1));
        uint32_t size;
        /* Another CPU is just writing it, and finished ones may lie behind. */
        while ((size = __atomic_load_n((const uint32_t *)record, __ATOMIC_ACQUIRE)) &
               BPF_RINGBUF_BUSY_BIT)
            sched_yield();
        capture->position += BPF_RINGBUF_HDR_SZ + ROUND_UP(size, sizeof(uint64_t));
        const struct captured_thread *thread = (const void *)(record + BPF_RINGBUF_HDR_SZ);
        if (thread->zero == CAPTURE_WAKING)
            take_waking(context, thread, size);
        else if (thread->zero)
            PIPELINE_ADD(pipeline, .kind = CAPTURED_PYTHON_PIECE, .piece = thread,
                         .piece_size = size);
        else if (thread->cpu < capture->queues.count)
            vec_push(&capture->queues.items[thread->cpu].captures, thread);
    }
    return used;
}

/* Moves to the latest capture that is no later than `time`, if there is one. */
static void advance(struct cpu_queue *queue, uint64_t time)
{
    while (queue->next + 1 < queue->captures.count &&
           queue->captures.items[queue->next + 1]->time <= time)
        queue->next++;
}

static void unpack(const struct captured_thread *thread, struct user_state *state)
{
    const char *data = (const char *)(thread + 1);
    state->registers = registers_from_pt_regs(thread->registers);
    for (size_t i = 0; i < COUNT_OF(state->stacks); i++) {
        state->stacks[i] = (struct stack_copy){
            .address = thread->stack_addresses[i], .bytes = data, .size = thread->stack_sizes[i]};
        data += thread->stack_sizes[i];
    }
    state->outer = cursor_over(data, thread->outer_size, false);
    data += thread->outer_size;
    state->python = (struct python_frames){.items = (const void *)data,
                                           .count = thread->python_count,
                                           .end = thread->python_end,
                                           .held_gil = thread->held_gil};
    state->has_python = true;
}

enum capture_result bpf_capture_find(struct bpf_capture *capture, struct raw_sample *raw,
                                     enum capture_cause cause, struct user_state *state)
{
    struct record_origin sample = raw->origin;
    size_t place = sample.cpu + (cause == CAUSED_BY_WAKING ? capture->cpus : 0);
    struct cpu_queue *queue = &capture->queues.items[place % capture->queues.count];
    advance(queue, sample.time);
    /* Samples without a capture were thinned too, as the idle task's and those of a full ring. */
    if (cause == CAUSED_BY_EVENT && raw->details.period > 1)
        raw->halvings = sample.time < capture->halvings_since ? capture->earlier_halvings
                                                              : capture->controls.halvings;
    if (sample.tid <= 0)
        return CAPTURE_NO_USER_MODE;
    if (queue->next == queue->captures.count)
        return CAPTURE_NO_ROOM;
    const struct captured_thread *thread = queue->captures.items[queue->next];
    if (sample.time - thread->time > LONGEST_DELAY_NS || thread->tid != (uint32_t)sample.tid)
        return CAPTURE_NO_ROOM;
    /*
     * One hit of a tracepoint may give a sample to several events, or several to one if it spans
     * periods. But while the ring is full, an event that asks again may be at a later hit.
     */
    if (thread->time == queue->served_time && sample.event == queue->served_event &&
        !(cause == CAUSED_BY_TRACEPOINT && thread->time > capture->full_at))
        return CAPTURE_NO_ROOM;
    queue->served_time = thread->time;
    queue->served_event = sample.event;
    raw->captured_at = thread->time;
    raw->halvings = thread->halvings;
    if (thread->result == CAPTURE_WHOLE) {
        unpack(thread, state);
        raw->clock =
            (struct thread_clock){.cpu_time = thread->cpu_time, .read_at = thread->clock_read_at};
    }
    return thread->result;
}

static size_t size_of(const struct captured_thread *thread)
{
    if (thread->result != CAPTURE_WHOLE)
        return CAPTURE_SHORT_SIZE;
    return sizeof *thread + thread->stack_sizes[0] + thread->stack_sizes[1] + thread->outer_size +
           thread->python_count * sizeof(struct python_raw_frame);
}

static void keep_rest(struct cpu_queue *queue, uint64_t time)
{
    struct buffer kept = {0};
    advance(queue, time);
    for (size_t i = queue->next; i < queue->captures.count; i++)
        if (queue->captures.items[i]->time + LONGEST_DELAY_NS > time)
            buffer_add(&kept, queue->captures.items[i], size_of(queue->captures.items[i]));
    buffer_deinit(&queue->kept);
    queue->kept = kept;
    queue->next = queue->captures.count = 0;
    for (size_t at = 0; at < kept.size; at += size_of(*vec_last(&queue->captures)))
        vec_push(&queue->captures, (const void *)(kept.data + at));
}

void bpf_capture_release(struct bpf_capture *capture, uint64_t time)
{
    vec_for_each (queue, &capture->queues)
        keep_rest(queue, time);
    note_if_full(capture, __atomic_exchange_n(capture->consumer_position, capture->position,
                                              __ATOMIC_SEQ_CST));
}

bool bpf_capture_was_crowded(const struct bpf_capture *capture)
{
    return capture->most_used + 2 * CAPTURE_STACK_LIMIT > capture->ring_size;
}

void bpf_capture_list_sleepers(struct bpf_capture *capture, uint64_t until, struct buffer *sleepers)
{
    capture->controls.lists_until = until;
    send_controls(capture);
    struct bpf_link *link = bpf_program__attach_iter(capture->list_sleepers, NULL);
    if (libbpf_get_error(link))
        return;
    SCOPED_FD int fd = bpf_iter_create(bpf_link__fd(link));
    while (fd >= 0 && read_all(fd, SIZE_MAX / 2, sleepers) == EAGAIN)
        continue;
    bpf_link__destroy(link);
}
