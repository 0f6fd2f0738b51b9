/* Copies the used part of a thread's stack, in the interrupt. */
#pragma once

#include "bpf/kernel_types.h"
#include "bpf/messages.h"
#include "python/walker/walker_state.h"
#include "unwind/outer/walker.h"

#define PAGE_SIZE LEAST_PAGE_SIZE
#define STACKS_LIMIT (CAPTURE_SIGNAL_STACK_LIMIT + CAPTURE_STACK_LIMIT)
#define OUTER_LIMIT (sizeof(struct outer_header) + OUTER_DATA_SIZE)

/* Words of a signal frame, counted from its stack_t. */
enum { SIGNAL_STACK_BASE = 0, SIGNAL_STACK_SIZE = 2 };

/* As in the walker, the state of the loops is kept where the verifier does not follow it. */
struct stack_copier {
    uint64_t from, to;
    uint32_t size, good_size; /* of `data` so far; the second without trailing holes */
    uint32_t holes_left;
    uint64_t signal_base, signal_size, interrupted_sp;
    struct captured_thread header;
    uint8_t data[STACKS_LIMIT + OUTER_LIMIT + PYTHON_MOST_FRAMES * sizeof(struct python_raw_frame)];
    struct outer_walker outer;
};

static __always_inline bool outer_host_read(struct outer_walker *walker, void *to, uint32_t size,
                                            uint64_t from)
{
    /* Most links lie in the first copy, which is far quicker to read. */
    const struct stack_copier *copier =
        (const void *)((char *)walker - __builtin_offsetof(struct stack_copier, outer));
    uint64_t offset = python_opaque(from - walker->copies[0].address);
    if (!__builtin_constant_p(size) || size > sizeof walker->link.words || offset > STACKS_LIMIT ||
        offset + size > walker->copies[0].size)
        return !bpf_probe_read_user(to, size, (const void *)from);
    for (uint32_t word = 0; word < size / sizeof(python_word); word++)
        ((python_word *)to)[word] = ((const python_word *)(copier->data + offset))[word];
    return true;
}

/* The C library puts a thread's control block just above its stack. 0 if neither fits. */
static __always_inline uint64_t stack_top_of(const struct task_struct *task, uint64_t sp)
{
    uint64_t main_top = task->mm->start_stack + 64;
    uint64_t thread_top = HOST_THREAD_POINTER(task);
    if (thread_top > sp && (thread_top < main_top || main_top <= sp))
        return thread_top;
    return main_top > sp ? main_top : 0;
}

/* A page that was never touched, as in a large local array, cannot be read and becomes zeroes. */
static long copy_page(uint64_t turn __attribute__((unused)), void *context)
{
    struct stack_copier *copier = *(struct stack_copier **)context;
    uint64_t from = copier->from;
    uint64_t size = python_opaque(python_smaller(copier->to - from, PAGE_SIZE - from % PAGE_SIZE));
    uint64_t offset = python_opaque(copier->size);
    if (!size || size > PAGE_SIZE || offset > STACKS_LIMIT)
        return 1;
    copier->from = from + size;
    copier->size = offset + size;
    if (!bpf_probe_read_user(copier->data + offset, size, (const void *)from))
        copier->good_size = offset + size;
    else if (!copier->holes_left--)
        copier->to = copier->from;
    return 0;
}

static __noinline void copy_stack(struct stack_copier *copier, uint64_t sp, uint64_t top,
                                  uint64_t limit, bool is_second)
{
    uint32_t start = copier->good_size;
    uint64_t from = (sp - HOST_RED_ZONE) & ~7UL;
    bool sees_top = top - from <= limit;
    copier->from = from;
    copier->to = (sees_top ? top : from + limit) & ~7UL;
    copier->size = start;
    /* A coroutine's stack has no known top, and each page past its end would cost a fault. */
    copier->holes_left = sees_top ? CAPTURE_STACK_LIMIT / PAGE_SIZE : 2;
    bpf_loop(CAPTURE_STACK_LIMIT / PAGE_SIZE + 1, copy_page, &copier, 0);
    copier->header.stack_addresses[is_second & 1] = from;
    copier->header.stack_sizes[is_second & 1] = copier->good_size - start;
    outer_note_copy(&copier->outer, is_second & 1,
                    (struct stack_extent){from, copier->good_size - start}, top);
}

static long seek_signal_frame(uint64_t turn, void *context)
{
    struct stack_copier *copier = *(struct stack_copier **)context;
    uint64_t offset =
        python_opaque(copier->good_size - (turn + HOST_SIGNAL_WORDS) * sizeof(uint64_t));
    if (offset > CAPTURE_SIGNAL_STACK_LIMIT)
        return 1;
    const python_word *words = (const python_word *)(copier->data + offset);
    if (words[SIGNAL_STACK_BASE] != copier->signal_base ||
        words[SIGNAL_STACK_SIZE] != copier->signal_size)
        return 0;
    copier->interrupted_sp = words[HOST_SIGNAL_SP];
    return 1;
}

/* Returns the SP of the code that runs, or that a handler has interrupted. */
static __always_inline uint64_t copy_plainly(struct stack_copier *copier, struct task_struct *task,
                                             uint64_t limit)
{
    struct captured_thread *header = &copier->header;
    uint64_t sp = header->registers[HOST_PT_REGS_SP];
    copier->good_size = header->stack_sizes[1] = 0;
    if (sp - task->sas_ss_sp >= task->sas_ss_size) {
        copy_stack(copier, sp, outer_top_of(&copier->outer, sp) ?: stack_top_of(task, sp), limit,
                   false);
        return sp;
    }
    /* On an alternate stack, the outermost signal frame tells where the first stack was left. */
    copier->signal_base = task->sas_ss_sp;
    copier->signal_size = task->sas_ss_size;
    copier->interrupted_sp = 0;
    copy_stack(copier, sp, copier->signal_base + copier->signal_size, limit, false);
    bpf_loop(CAPTURE_SIGNAL_STACK_LIMIT / sizeof(uint64_t), seek_signal_frame, &copier, 0);
    sp = copier->interrupted_sp;
    if (sp)
        copy_stack(copier, sp, outer_top_of(&copier->outer, sp) ?: stack_top_of(task, sp), limit,
                   true);
    return sp;
}

/*
 * Fills the header's registers and stacks. `good_size` is then the size of the copies. Set outer.go
 * first.
 */
static __always_inline void copy_stacks(struct stack_copier *copier, struct task_struct *task,
                                        uint64_t limit, bool runs_python)
{
    struct captured_thread *header = &copier->header;
    struct outer_walker *outer = &copier->outer;
    bpf_probe_read_kernel(header->registers, sizeof header->registers,
                          (const void *)bpf_task_pt_regs(task));
    outer_begin(outer, HOST_THREAD_POINTER(task), HOST_GO_REGISTER(header->registers),
                header->registers[HOST_PT_REGS_SP], task->mm->start_stack <= UINT32_MAX);
    uint64_t sp = copy_plainly(copier, task, limit);
    uint64_t size =
        python_opaque(outer_capture(outer, sp, header->registers[HOST_PT_REGS_FP],
                                    stack_top_of(task, outer->system[GO_SAVED_SP]), runs_python));
    uint64_t offset = python_opaque(copier->good_size);
    header->outer_size = 0;
    if (!size || size > OUTER_LIMIT || offset > STACKS_LIMIT)
        return;
    bpf_probe_read_kernel(copier->data + offset, size, &outer->header);
    header->outer_size = size;
    copier->good_size = offset + size;
}
