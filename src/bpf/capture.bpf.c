/*
 * Runs just before the kernel writes a sample, and adds what the kernel cannot: the Python frames
 * and the used part of the C stack. The kernel's own sample still brings the rest.
 */
#include "bpf/kernel_types.h"

#include "bpf/stack_copy.h"
#include "bpf/wait_timing.h"
#include "python/walker/walker.h"

#define KNOWN_CODE_PAIRS 32768
#define THREAD_SLOTS 4096
#define MOST_PID_LEVELS 8

char licence[] SEC("license") = "Dual BSD/GPL";

const volatile struct capture_settings settings = {};

uint64_t lost_wakings SEC(".data.lost");

/* Hardware events fire in an NMI, where nothing may lock or allocate. So these just overwrite. */
uint64_t known_codes[KNOWN_CODE_PAIRS][2];
/* A thread that loses its slot to another finds its state again, with a few dozen reads. */
struct thread_slot {
    uint64_t owner;
    struct python_thread thread;
} thread_slots[THREAD_SLOTS];

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(struct capture_controls));
} controls SEC(".maps");

struct workspace {
    struct python_walker walker;
    struct stack_copier copier;
    struct captured_waking waking;
    int woken; /* the thread of that waking, until it is reported */
    enum { UNUSED_NOW, USED_BY_EVENT, USED_BY_PROBE } use;
};

/* By CPU. A per-CPU map cannot hold values this large. The recorder sets both sizes. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(struct workspace));
} workspaces SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 8192);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(struct python_target));
} processes SEC(".maps");

/* By executable, or for a library by process: see key_of_process. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 4096);
    __uint(key_size, sizeof(struct program_key));
    __uint(value_size, sizeof(struct go_target));
} go_targets SEC(".maps");

/* The targets that the user named, by id. The recorder sets the size. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(struct named_target));
} named SEC(".maps");

/* A mark on each task that a target has started. It goes with the task, whatever its id. */
struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, uint32_t);
} descendants SEC(".maps");

/* Only a target gets one. */
struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct wait_timer);
} wait_timers SEC(".maps");

/* Executables that hold an interpreter. Addresses count from the start of their code. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 256);
    __uint(key_size, sizeof(struct program_key));
    __uint(value_size, sizeof(struct python_target));
} programs SEC(".maps");

static __always_inline const struct capture_controls *current_controls(void)
{
    return bpf_map_lookup_elem(&controls, &(uint32_t){0});
}

static bool python_host_read(struct python_walker *walker __attribute__((unused)), void *to,
                             uint32_t size, uint64_t from)
{
    return !bpf_probe_read_user(to, size, (const void *)from);
}

static bool python_host_emit(struct python_walker *walker, uint32_t size)
{
    uint64_t total = python_opaque(sizeof walker->piece.header + size);
    return total <= sizeof walker->piece &&
           !bpf_ringbuf_output(&ring, &walker->piece, total, BPF_RB_NO_WAKEUP);
}

static __always_inline uint64_t *known_pair(uint64_t key)
{
    return known_codes[python_opaque(key >> 8) % KNOWN_CODE_PAIRS];
}

static bool python_host_knows(struct python_walker *walker __attribute__((unused)), uint64_t key)
{
    const uint64_t *pair = known_pair(key);
    return pair[0] == key || pair[1] == key;
}

static void python_host_remember(struct python_walker *walker __attribute__((unused)), uint64_t key)
{
    uint64_t *pair = known_pair(key);
    pair[1] = pair[0];
    pair[0] = key;
}

/* The thread's id as the recorder sees it, or 0 outside its namespace. */
static __noinline uint32_t id_of(const struct task_struct *task)
{
    if (!settings.pid_namespace)
        return task->pid;
    const struct pid *pid = task->thread_pid;
    uint64_t address = 0;
    bpf_core_read(&address, sizeof address, &task->thread_pid);
    const struct upid *numbers =
        (const struct upid *)(address + bpf_core_field_offset(pid->numbers));
    uint32_t last = pid->level;
    for (uint32_t level = 1; level < MOST_PID_LEVELS && level <= last; level++)
        if (BPF_CORE_READ(numbers + level, ns, ns.inum) == settings.pid_namespace)
            return BPF_CORE_READ(numbers + level, nr);
    return 0;
}

static __always_inline const struct python_target *listed(const struct task_struct *task)
{
    uint32_t pid = id_of(task->group_leader);
    return bpf_map_lookup_elem(&processes, &pid);
}

static __always_inline bool is_named(const struct task_struct *task, uint32_t kind)
{
    uint32_t id = id_of(task);
    const struct named_target *target = bpf_map_lookup_elem(&named, &id);
    return target && target->kinds & kind && task->start_time <= target->named_at;
}

/* This is all that is ever asked of a task that is no target. */
static __always_inline bool is_followed(struct task_struct *task)
{
    return settings.follows_all || is_named(task->group_leader, NAMED_PROCESS) ||
           bpf_task_storage_get(&descendants, task, NULL, 0) || is_named(task, NAMED_THREAD);
}

SEC("tp_btf/task_newtask")
int on_new_task(struct task_struct **arguments)
{
    if (is_followed(bpf_get_current_task_btf()))
        bpf_task_storage_get(&descendants, arguments[0], NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    return 0;
}

/* An exec sets start_code last, and until then the saved registers are the old program's. */
static __always_inline bool has_user_mode(const struct task_struct *task)
{
    return !(task->flags & (PF_KTHREAD | PF_IO_WORKER)) && task->mm && task->mm->start_code;
}

/* Until the recorder has seen a process's interpreter, its parent or its executable may tell. */
static __always_inline bool find_target(struct python_walker *walker, struct task_struct *task)
{
    const struct task_struct *leader = task->group_leader;
    const struct python_target *target = listed(task);
    if (!target && leader->flags & PF_FORKNOEXEC)
        target = listed(leader->real_parent);
    uint64_t base = 0;
    if (!target || !target->runtime) {
        const struct inode *file = task->mm->exe_file->f_inode;
        target = bpf_map_lookup_elem(&programs, &(struct program_key){file->i_ino, file->i_size});
        base = task->mm->start_code;
    }
    if (!target)
        return false;
    walker->target = *target;
    walker->target.runtime += base;
    walker->target.code_type += base;
    return true;
}

/*
 * Until its first switch, a new program seems to have the pointer of the one before it. glibc has
 * told the kernel of a list in the thread's true record, and musl has not.
 */
static __always_inline bool has_stale_pointer(struct python_walker *walker,
                                              struct task_struct *task)
{
    uint64_t in_record = 0;
    bpf_core_read(&in_record, sizeof in_record, &task->robust_list);
    return in_record ? !HOST_IS_THREAD(in_record, walker->thread_pointer)
                     : !python_host_read(walker, walker->object, 1, walker->thread_pointer);
}

static __always_inline void walk_python(struct python_walker *walker, struct task_struct *task)
{
    const struct task_struct *leader = task->group_leader;
    walker->stack.held_gil = walker->stack.count = 0;
    walker->stack.end = PYTHON_WALK_ROOT;
    const struct capture_controls *current = current_controls();
    if (!current || !find_target(walker, task))
        return;
    walker->epoch = current->python_epoch;
    walker->interrupts = true;
    walker->ignores_gil = !settings.takes_waits;
    walker->pid = id_of(leader);
    walker->thread_pointer = HOST_THREAD_POINTER(task);
    if (HOST_SAVES_THREAD_POINTER_LATE && task->pid == leader->pid &&
        has_stale_pointer(walker, task))
        walker->thread_pointer = PYTHON_FIRST_THREAD;
    walker->salt = python_mix(python_mix(leader->start_time, walker->pid), task->self_exec_id);
    struct thread_slot *slot = &thread_slots[python_opaque(task->pid) % THREAD_SLOTS];
    uint64_t owner = walker->salt + task->pid;
    walker->thread = slot->thread;
    if (slot->owner != owner)
        walker->thread = (struct python_thread){};
    bpf_probe_read_kernel(walker->registers, sizeof walker->registers,
                          (const void *)bpf_task_pt_regs(task));
    python_walk(walker);
    slot->owner = owner;
    slot->thread = walker->thread;
}

static __always_inline void find_go(struct outer_walker *walker, const struct task_struct *task)
{
    const struct inode *file = task->mm->exe_file->f_inode;
    struct program_key key = {file->i_ino, file->i_size};
    const struct go_target *go = bpf_map_lookup_elem(&go_targets, &key);
    if (!go) {
        key = key_of_process(id_of(task->group_leader));
        go = bpf_map_lookup_elem(&go_targets, &key);
    }
    walker->go = go ? *go : (struct go_target){};
}

static __always_inline bool send_whole(struct workspace *workspace)
{
    struct stack_copier *copier = &workspace->copier;
    const struct python_stack *python = &workspace->walker.stack;
    uint64_t stacks_size = python_opaque(copier->good_size);
    uint64_t python_size = python_opaque(python->count * sizeof(struct python_raw_frame));
    if (stacks_size > STACKS_LIMIT + OUTER_LIMIT || python_size > sizeof python->frames)
        return false;
    bpf_probe_read_kernel(copier->data + stacks_size, python_size, python->frames);
    copier->header.python_count = python->count;
    copier->header.python_end = python->end;
    copier->header.held_gil = python->held_gil;
    copier->header.result = CAPTURE_WHOLE;
    /* A wake-up costs the target an interrupt: make one at the mark, and more only far past it. */
    uint64_t size = sizeof copier->header + stacks_size + python_size;
    uint64_t filled = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
    bool wakes = settings.wake_size - filled <= 2 * size || filled > 4 * settings.wake_size;
    return !bpf_ringbuf_output(&ring, &copier->header, size,
                               wakes ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

/* Or the recorder might take an earlier capture of the thread for this one. */
static __noinline void send_refusal(const struct task_struct *task, uint64_t time, uint32_t cpu)
{
    uint64_t header[] = {0, time, cpu | (uint64_t)id_of(task) << 32, CAPTURE_NO_ROOM};
    _Static_assert(sizeof header == CAPTURE_SHORT_SIZE, "the start of struct captured_thread");
    bpf_ringbuf_output(&ring, header, sizeof header, BPF_RB_NO_WAKEUP);
}

static __always_inline void capture(struct task_struct *task, uint32_t cpu, uint64_t time,
                                    uint32_t halvings, bool is_probe)
{
    struct workspace *workspace = bpf_map_lookup_elem(&workspaces, &cpu);
    if (!workspace)
        return;
    if (workspace->use != UNUSED_NOW) {
        /* A uprobe's program can be preempted, and then other threads come here. */
        if (workspace->use == USED_BY_PROBE)
            send_refusal(task, time, cpu);
        return;
    }
    workspace->use = is_probe ? USED_BY_PROBE : USED_BY_EVENT;
    struct captured_thread *header = &workspace->copier.header;
    header->time = time;
    header->cpu = cpu;
    header->halvings = halvings;
    header->tid = id_of(task);
    bool is_sent = false;
    if (header->tid && has_user_mode(task)) {
        walk_python(&workspace->walker, task);
        find_go(&workspace->copier.outer, task);
        copy_stacks(&workspace->copier, task, CAPTURE_STACK_LIMIT, workspace->walker.stack.count);
        header->cpu_time = task->se.sum_exec_runtime;
        header->clock_read_at = task->se.exec_start;
        is_sent = send_whole(workspace);
        header->result = CAPTURE_NO_ROOM;
    } else {
        header->result = CAPTURE_NO_USER_MODE;
    }
    if (!is_sent)
        bpf_ringbuf_output(&ring, header, CAPTURE_SHORT_SIZE, BPF_RB_NO_WAKEUP);
    workspace->use = UNUSED_NOW;
}

/* Newer kernels have stamped the sample by now, and older ones do so afterwards. */
static __always_inline uint64_t sample_time(struct bpf_perf_event_data_kern *context)
{
    const struct perf_sample_data *data = BPF_CORE_READ(context, data);
    if (bpf_core_field_exists(data->sample_flags) &&
        BPF_CORE_READ(data, sample_flags) & PERF_SAMPLE_TIME)
        return BPF_CORE_READ(data, time);
    return bpf_ktime_get_ns();
}

/* A timer for a CPU interrupts any task. With a result of 0, the kernel writes no sample either. */
SEC("perf_event")
int on_sample(void *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    bool is_for_a_cpu =
        !BPF_CORE_READ((struct bpf_perf_event_data_kern *)context, event, hw.target);
    if (is_for_a_cpu && !is_followed(task))
        return 0;
    const struct capture_controls *current = current_controls();
    uint32_t halvings = current ? current->halvings : 0;
    /* An event that asks for every hit keeps them. */
    if (halvings &&
        BPF_CORE_READ((struct bpf_perf_event_data_kern *)context, event, hw.sample_period) <= 1)
        halvings = 0;
    if (halvings && bpf_get_prandom_u32() >> (32 - halvings))
        return 0;
    capture(task, bpf_get_smp_processor_id(), sample_time(context), halvings, false);
    return 1;
}

/* This runs for every thread of the machine, and 0 would hide the event from other tracers. */
static __always_inline int on_hit(bool is_probe)
{
    struct task_struct *task = bpf_get_current_task_btf();
    if (is_followed(task))
        capture(task, bpf_get_smp_processor_id(), bpf_ktime_get_ns(), 0, is_probe);
    return 1;
}

SEC("tracepoint")
int on_tracepoint(void *context __attribute__((unused)))
{
    return on_hit(false);
}

/* For uprobes too. */
SEC("kprobe")
int on_probe(void *context __attribute__((unused)))
{
    return on_hit(true);
}

/* A tick may interrupt the capture of a waking, so each CPU has a second workspace for those. */
static __always_inline uint32_t waking_place(void)
{
    return settings.cpus + bpf_get_smp_processor_id();
}

static __always_inline struct wait_timer *wait_timer_of(struct task_struct *task)
{
    struct wait_timer *timer = bpf_task_storage_get(&wait_timers, task, NULL, 0);
    if (timer || !is_followed(task) || task->flags & PF_KTHREAD)
        return timer;
    return bpf_task_storage_get(&wait_timers, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

/* Runs at each context switch of the machine, and leaves a waking that is due for report_waking. */
SEC("tp_btf/sched_switch")
int on_switch(struct task_struct **arguments)
{
    struct wait_timer *leaving = wait_timer_of(arguments[1]);
    uint64_t now = 0;
    if (leaving)
        now = leaving->left_at = bpf_ktime_get_ns();
    struct task_struct *task = arguments[2];
    struct wait_timer *timer = wait_timer_of(task);
    if (!timer)
        return 0;
    uint32_t place = waking_place();
    struct workspace *workspace = bpf_map_lookup_elem(&workspaces, &place);
    if (!workspace)
        return 0;
    const struct capture_controls *current = current_controls();
    workspace->waking.time = now ?: bpf_ktime_get_ns();
    if (current && time_waking(timer, task, current->samples_waits_from, &workspace->waking))
        workspace->woken = task->pid;
    return 0;
}

/* Runs as the task that has got the CPU, whose stack is still the one with which it waited. */
static __always_inline int report_waking(void *context)
{
    uint32_t place = waking_place();
    struct workspace *workspace = bpf_map_lookup_elem(&workspaces, &place);
    if (!workspace || !workspace->woken)
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    bool is_woken = workspace->woken == task->pid;
    workspace->woken = 0;
    if (!is_woken)
        return 0;
    struct captured_waking *waking = &workspace->waking;
    waking->mark = CAPTURE_WAKING;
    waking->cpu = place - settings.cpus;
    waking->pid = id_of(task->group_leader);
    waking->tid = id_of(task);
    uint64_t size = 0;
    if (waking->waited) {
        capture(task, place, waking->time, 0, false);
        size = bpf_get_stack(context, waking->kernel_frames, sizeof waking->kernel_frames, 0);
    }
    size = size <= sizeof waking->kernel_frames ? size : 0;
    size = python_opaque(size + __builtin_offsetof(struct captured_waking, kernel_frames));
    if (size > sizeof *waking || bpf_ringbuf_output(&ring, waking, size, BPF_RB_NO_WAKEUP))
        __sync_fetch_and_add(&lost_wakings, 1);
    return 0;
}

/* From Linux 6.16. */
SEC("tp_btf/sched_exit_tp")
int after_switch(void *context)
{
    return report_waking(context);
}

SEC("fexit/__perf_event_task_sched_in")
int after_switch_of_old(void *context)
{
    return report_waking(context);
}

struct sleeping_thread sleeper;

SEC("iter/task")
int list_sleepers(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    const struct capture_controls *current = current_controls();
    uint64_t listed_until = current ? current->lists_until : 0;
    if (!task || !is_followed(task) || task->on_cpu || !has_user_mode(task))
        return 0;
    sleeper.since = 0;
    if (listed_until) {
        struct wait_timer *timer = bpf_task_storage_get(&wait_timers, task, NULL, 0);
        sleeper.since = timer ? timer->left_at : 0;
        if (!timer || sleeper.since <= timer->listed || sleeper.since > listed_until)
            return 0;
        timer->listed = sleeper.since;
    }
    sleeper.pid = id_of(task->group_leader);
    sleeper.tid = id_of(task);
    bpf_probe_read_kernel(sleeper.registers, sizeof sleeper.registers,
                          (const void *)bpf_task_pt_regs(task));
    sleeper.thread_pointer = HOST_THREAD_POINTER(task);
    sleeper.stack_top = stack_top_of(task, sleeper.registers[HOST_PT_REGS_SP]);
    long size = bpf_get_task_stack(task, sleeper.kernel_frames, sizeof sleeper.kernel_frames, 0);
    sleeper.kernel_depth = size > 0 ? (uint64_t)size / sizeof(uint64_t) : 0;
    bpf_seq_write(context->meta->seq, &sleeper, sizeof sleeper);
    return 0;
}
