#include "record/watch/stack_reader.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "python/remote.h"
#include "python/walker/walker.h"
#include "unwind/outer/walker.h"

enum { LARGEST_COPY = 1 << 20, UNKNOWN_STACK_COPY = 64 << 10, LARGEST_STACK = 128 << 20 };
enum { MOST_KNOWN = 1 << 18 };
/* The C library's record of a thread starts with its own address, and is at most this large. */
enum { THREAD_RECORD_WORDS = 128, THREAD_ID_REACH = 16 };

struct stack_reader {
    struct python_walker walker; /* first, so that the host functions find the rest */
    struct target_memory *memory;
    struct buffer *out;
    struct map known;
    struct outer_walker outer;
    struct target_memory thread_memory;
    struct stack_copy copy;
};

void watch_message_add(struct buffer *out, struct watch_message message, const void *body)
{
    buffer_add(out, &message, sizeof message);
    buffer_add(out, body, message.size);
    buffer_add_repeated(out, 0, -message.size % 8);
}

static bool python_host_read(struct python_walker *walker, void *to, uint32_t size, uint64_t from)
{
    return memory_read(((struct stack_reader *)walker)->memory, to, size, from);
}

static bool python_host_emit(struct python_walker *walker, uint32_t size)
{
    struct watch_message message = {.kind = WATCH_PIECE,
                                    .size = sizeof walker->piece.header + size};
    watch_message_add(((struct stack_reader *)walker)->out, message, &walker->piece);
    return true;
}

static bool python_host_knows(struct python_walker *walker, uint64_t key)
{
    return map_find(&((struct stack_reader *)walker)->known, key);
}

static void python_host_remember(struct python_walker *walker, uint64_t key)
{
    struct map *known = &((struct stack_reader *)walker)->known;
    if (known->count == MOST_KNOWN)
        map_deinit(known);
    map_insert(known, key);
}

static bool outer_host_read(struct outer_walker *walker, void *to, uint32_t size, uint64_t from)
{
    const struct stack_reader *reader =
        (const void *)((char *)walker - offsetof(struct stack_reader, outer));
    return stack_copy_read(&reader->copy, from, to, size) ||
           memory_read(&reader->thread_memory, to, size, from);
}

struct stack_reader *stack_reader_create(struct buffer *out)
{
    struct stack_reader *reader = xcalloc(1, sizeof *reader);
    reader->out = out;
    return reader;
}

void stack_reader_destroy(struct stack_reader *reader)
{
    map_deinit(&reader->known);
    free(reader);
}

void stack_reader_set_epoch(struct stack_reader *reader, uint32_t python_epoch)
{
    reader->walker.epoch = python_epoch;
}

/* glibc tells the kernel of a list that lies in each thread's record. */
static uint64_t pointer_by_robust_list(const struct target_memory *memory, pid_t tid)
{
    uint64_t head = 0;
    size_t size;
    uint64_t words[THREAD_RECORD_WORDS];
    if (syscall(SYS_get_robust_list, tid, &head, &size) || !head ||
        !memory_read(memory, words, sizeof words, head - sizeof words))
        return 0;
    /* Where the record lies below the pointer, any address in it serves. */
    if (HOST_THREAD_RECORD_BELOW)
        return head;
    /* glibc's record holds its own address twice, which a list that is empty does not. */
    for (size_t i = COUNT_OF(words) - 2; i--;)
        if (words[i] == head - sizeof words + i * sizeof *words && words[i + 2] == words[i])
            return words[i];
    return 0;
}

/* musl's record has the thread's id near its start. Python knows those that matter. */
static uint64_t pointer_by_id(const struct watched_process *process, pid_t tid, pid_t inner_tid)
{
    struct target_memory memory = memory_of_process(tid);
    SCOPED(python_remote_scoped)
    struct python_remote *remote = python_remote_create(memory, &process->python, NULL);
    int32_t ids[THREAD_ID_REACH];
    map_for_each (entry, python_remote_threads(remote))
        for (size_t i = memory_read_some(&memory, ids, sizeof ids, entry->key) / sizeof *ids; i--;)
            if (ids[i] == inner_tid)
                return entry->key;
    return 0;
}

/* 0 if `sp` is in neither the first thread's stack nor this thread's. */
static uint64_t top_of(const struct watched_thread *thread, uint64_t sp)
{
    uint64_t top = thread->status.stat.stack_start + sizeof top;
    /* The C library puts a thread's record just above its stack. A fork may be on such a stack. */
    if (top - sp > LARGEST_STACK)
        top = thread->pointer;
    return top - sp > LARGEST_STACK ? 0 : top;
}

static size_t add_python(struct stack_reader *reader, struct watched_thread *thread,
                         const struct registers *registers, struct buffer *stack)
{
    struct python_walker *walker = &reader->walker;
    walker->target = thread->process->python;
    walker->pid = thread->process->pid;
    walker->salt = thread->process->salt;
    walker->thread_pointer = thread->pointer;
    walker->thread = thread->python;
    memcpy(walker->registers, registers->values, sizeof walker->registers);
    reader->memory = memory_cache_create(memory_of_process(thread->tid));
    python_walk(walker);
    free(reader->memory);
    thread->python = walker->thread;
    size_t size =
        offsetof(struct python_stack, frames) + walker->stack.count * sizeof *walker->stack.frames;
    buffer_add(stack, &walker->stack, size);
    return size;
}

void stack_reader_read(struct stack_reader *reader, struct watched_thread *thread,
                       const struct registers *registers, struct buffer *stack)
{
    const struct watched_process *process = thread->process;
    struct target_memory memory = memory_of_process(thread->tid);
    if (!thread->pointer)
        thread->pointer = pointer_by_robust_list(&memory, thread->tid);
    if (!thread->pointer && process->has_python)
        thread->pointer = pointer_by_id(process, thread->tid, thread->status.inner_tid);
    struct watched_stack head = {.registers = *registers};
    size_t start = stack->size;
    buffer_add(stack, &head, sizeof head);
    if (process->has_python && thread->pointer)
        head.python_size = add_python(reader, thread, registers, stack);
    uint64_t sp = registers->values[REGISTER_SP];
    struct outer_walker *outer = &reader->outer;
    reader->thread_memory = memory;
    reader->copy.size = 0;
    outer->go = process->go;
    uint64_t first_top = thread->status.stat.stack_start;
    outer_begin(outer, thread->pointer, HOST_GO_REGISTER(registers->values), sp,
                first_top && first_top <= UINT32_MAX);
    uint64_t top = outer_top_of(outer, sp) ?: top_of(thread, sp);
    if (!top && !process->uses_other_stacks) {
        thread->process->uses_other_stacks = true;
        thread->process->next_search = 0;
    }
    size_t size = (top ? MIN(top - sp, LARGEST_COPY) : UNKNOWN_STACK_COPY) + HOST_RED_ZONE;
    char *bytes = buffer_reserve(stack, size);
    head.address = sp - HOST_RED_ZONE;
    head.size = memory_read_some(&memory, bytes, size, head.address);
    if (!head.size)
        head.size = memory_read_some(&memory, bytes, size - HOST_RED_ZONE, head.address = sp);
    stack->size += head.size;
    reader->copy = (struct stack_copy){.address = head.address, .bytes = bytes, .size = head.size};
    outer_note_copy(outer, 0, (struct stack_extent){head.address, head.size}, top);
    head.outer_size = outer_capture(outer, sp, registers->values[REGISTER_FP],
                                    top_of(thread, outer->system[GO_SAVED_SP]), head.python_size);
    buffer_add(stack, &outer->header, head.outer_size);
    memcpy(stack->data + start, &head, sizeof head);
}
