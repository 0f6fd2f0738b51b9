#include "agent/common/channel/stacks.h"

#include "agent/common/process.h"
#include "base/macros.h"
#include "python/walker/walker.h"
#include "unwind/outer/walker.h"

enum { KNOWN_SETS = 2048, LARGEST_SIGNAL_FRAME = 16 << 10 };

struct workspace {
    struct python_walker walker; /* first, so that the python_host functions find the rest */
    struct agent_thread *thread;
    uint64_t known[KNOWN_SETS][2];
    struct outer_walker outer;
};

const size_t stacks_workspace_size = sizeof(struct workspace);

static bool python_host_read(struct python_walker *walker, void *to, uint32_t size, uint64_t from)
{
    struct page_checks *pages = &((struct workspace *)walker)->thread->pages;
    return walker->is_searching ? read_shared(pages, to, size, from)
                                : read_own(pages, to, size, from);
}

static bool python_host_emit(struct python_walker *walker, uint32_t size)
{
    struct channel_writer *writer = &((struct workspace *)walker)->thread->writer;
    return writer_put(writer, MESSAGE_PYTHON_PIECE, &walker->piece,
                      sizeof walker->piece.header + size);
}

static uint64_t *known_set(struct python_walker *walker, uint64_t key)
{
    return ((struct workspace *)walker)->known[(key >> 32) % KNOWN_SETS];
}

static bool python_host_knows(struct python_walker *walker, uint64_t key)
{
    const uint64_t *set = known_set(walker, key);
    return set[0] == key || set[1] == key;
}

static void python_host_remember(struct python_walker *walker, uint64_t key)
{
    uint64_t *set = known_set(walker, key);
    set[1] = set[0];
    set[0] = key;
}

struct python_thread *stacks_python_thread(void *workspace)
{
    return &((struct workspace *)workspace)->walker.thread;
}

static const struct python_stack *walk_python(struct workspace *workspace,
                                              const ucontext_t *context)
{
    struct python_walker *walker = &workspace->walker;
    walker->target = process.python;
    walker->thread_pointer = machine_thread_pointer();
    walker->salt = process.image;
    walker->pid = process.pid;
    walker->interrupts = true;
    walker->epoch = process.channel->python_epoch;
    machine_copy(walker->registers, (uint64_t)&context->uc_mcontext, sizeof walker->registers);
    python_walk(walker);
    return &walker->stack;
}

/* The part of a stack that is to be copied. */
struct stack_range {
    uint64_t address, size;
    uint64_t top; /* 0 if it is not known */
};

/* What is in use from `sp` up. `top` is 0 for a stack of unknown extent. */
static struct stack_range range_from(struct agent_thread *thread, uint64_t sp, uint64_t top)
{
    uint64_t address = (sp - HOST_RED_ZONE) & ~(uint64_t)7;
    if (!read_own(&thread->pages, &(char){0}, 1, address))
        address = sp & ~(uint64_t)7;
    uint64_t size = top ? MIN(top - address, process.settings.stack_size) & ~(uint64_t)7
                        : process.settings.unknown_stack_size;
    return (struct stack_range){.address = address, .size = size, .top = top};
}

/* 0 if `sp` is in some other stack, such as a coroutine's. */
static uint64_t own_top(const struct agent_thread *thread, uint64_t sp)
{
    return thread->stack_top - sp < thread->stack_size ? thread->stack_top : 0;
}

/* From the context that the kernel saved near the top of the alternate stack, or 0. */
static uint64_t find_interrupted_sp(struct agent_thread *thread, const stack_t *alternate,
                                    uint64_t sp)
{
    uint64_t top = ((uint64_t)alternate->ss_sp + alternate->ss_size) & ~(uint64_t)7;
    uint64_t lowest = MAX(sp, top - LARGEST_SIGNAL_FRAME);
    for (uint64_t at = top - offsetof(ucontext_t, uc_sigmask); at >= lowest; at -= sizeof at) {
        const ucontext_t *saved = (const ucontext_t *)at;
        stack_t stack;
        if (!read_own(&thread->pages, &stack, sizeof stack, (uint64_t)&saved->uc_stack))
            break;
        if (stack.ss_sp == alternate->ss_sp && stack.ss_size == alternate->ss_size)
            return machine_stack_pointer(saved);
    }
    return 0;
}

/* Returns the SP of the code that runs, or that a handler has interrupted. */
static uint64_t find_stacks(struct workspace *workspace, const ucontext_t *context,
                            struct stack_range ranges[2])
{
    struct agent_thread *thread = workspace->thread;
    uint64_t sp = machine_stack_pointer(context);
    const stack_t *alternate = &context->uc_stack;
    if (sp - (uint64_t)alternate->ss_sp < alternate->ss_size) {
        *ranges++ = range_from(thread, sp, (uint64_t)alternate->ss_sp + alternate->ss_size);
        sp = find_interrupted_sp(thread, alternate, sp);
    }
    if (sp)
        *ranges =
            range_from(thread, sp, outer_top_of(&workspace->outer, sp) ?: own_top(thread, sp));
    return sp;
}

static bool outer_host_read(struct outer_walker *walker, void *to, uint32_t size, uint64_t from)
{
    const struct workspace *workspace =
        (const void *)((char *)walker - offsetof(struct workspace, outer));
    struct agent_thread *thread = workspace->thread;
    /* The stacks that are in use stay mapped. A frame pointer may lead anywhere. */
    bool stays =
        (own_top(thread, from) && from >= walker->copies[0].address) || outer_top_of(walker, from);
    return (stays ? read_own : read_shared)(&thread->pages, to, size, from);
}

/* Another process may take the hint's place, so it is kept. */
static struct go_target known_go(void)
{
    static struct go_target kept;
    static _Atomic bool is_kept;
    if (is_kept)
        return kept;
    const struct channel_hint *hint = &process.channel->hints[process.image % CHANNEL_HINTS];
    if (hint->go_image != process.image)
        return (struct go_target){0};
    struct go_target go = hint->go;
    atomic_thread_fence(memory_order_acquire);
    if (hint->go_image != process.image)
        return (struct go_target){0};
    kept = go;
    is_kept = true;
    return go;
}

/* Returns the size of what was captured beyond the ranges. */
static size_t survey_stacks(struct workspace *workspace, const ucontext_t *context,
                            struct stack_range ranges[2])
{
    struct outer_walker *outer = &workspace->outer;
    outer->go = known_go();
    outer_begin(outer, machine_thread_pointer(), 0, 0, false);
    uint64_t sp = find_stacks(workspace, context, ranges);
    for (unsigned i = 0; i < 2; i++)
        outer_note_copy(outer, i, (struct stack_extent){ranges[i].address, ranges[i].size},
                        ranges[i].top);
    struct registers registers;
    machine_read_registers(context, &registers);
    return outer_capture(outer, sp, registers.values[REGISTER_FP],
                         own_top(workspace->thread, outer->system[GO_SAVED_SP]),
                         process.has_python);
}

static size_t copy_stack(struct agent_thread *thread, struct stack_range range, void *to)
{
    return range.top || !range.size
               ? read_own_prefix(&thread->pages, to, range.size, range.address)
               : read_shared_prefix(&thread->pages, to, range.size, range.address);
}

struct sample_message *stacks_write(struct agent_thread *thread, void *memory,
                                    const ucontext_t *context, enum message_kind kind,
                                    const void *prefix, size_t prefix_size)
{
    struct workspace *workspace = memory;
    workspace->thread = thread;
    bool has_stack = process.settings.stack_size;
    const struct python_stack *python =
        has_stack && process.has_python ? walk_python(workspace, context) : NULL;
    size_t frames_size = python ? python->count * sizeof *python->frames : 0;
    size_t size = sizeof(struct sample_message) + frames_size;
    struct stack_range ranges[2] = {0};
    size_t outer_size = has_stack ? survey_stacks(workspace, context, ranges) : 0;
    char *room = writer_reserve(&thread->writer,
                                prefix_size + size + ranges[0].size + ranges[1].size + outer_size);
    if (!room)
        return NULL;
    machine_copy(room, (uint64_t)prefix, prefix_size);
    struct sample_message *sample = (struct sample_message *)(room + prefix_size);
    *sample = (struct sample_message){0};
    machine_read_registers(context, &sample->registers);
    if (python) {
        sample->has_python = true;
        sample->python_count = python->count;
        sample->python_end = python->end;
        sample->held_gil = python->held_gil;
        machine_copy(sample + 1, (uint64_t)python->frames, frames_size);
    }
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        sample->stacks[i].address = ranges[i].address;
        sample->stacks[i].size = copy_stack(thread, ranges[i], (uint8_t *)sample + size);
        size += sample->stacks[i].size;
    }
    sample->outer_size = outer_size;
    machine_copy((uint8_t *)sample + size, (uint64_t)&workspace->outer.header, outer_size);
    writer_add(&thread->writer, kind, prefix_size + size + outer_size);
    return sample;
}
