#include "python/remote.h"

/* A raw frame has room for only half of its address, and reading locals takes all of it. */
struct python_walker;
static void note_frame(struct python_walker *walker, uint64_t index);
#define PYTHON_HOST_NOTE_FRAME note_frame

#include "python/walker/walker.h"

struct python_remote {
    struct python_walker walker; /* first, so that the host functions find the rest */
    struct python_codes *codes;
    struct target_memory *memory;
    struct map states; /* of the threads that have frames, by thread pointer */
    uint64_t addresses[PYTHON_MOST_FRAMES];
};

static void note_frame(struct python_walker *walker, uint64_t index)
{
    ((struct python_remote *)walker)->addresses[index] = walker->frame;
}

static bool python_host_read(struct python_walker *walker, void *to, uint32_t size, uint64_t from)
{
    return memory_read(((struct python_remote *)walker)->memory, to, size, from);
}

static bool python_host_emit(struct python_walker *walker, uint32_t size)
{
    return python_codes_add(((struct python_remote *)walker)->codes, &walker->piece,
                            sizeof walker->piece.header + size);
}

static bool python_host_knows(struct python_walker *walker, uint64_t key)
{
    return map_find(&((struct python_remote *)walker)->codes->by_key, key);
}

static void python_host_remember(struct python_walker *walker UNUSED, uint64_t key UNUSED)
{
}

static struct python_remote *create(struct target_memory memory, const struct python_target *target,
                                    struct python_codes *codes)
{
    struct python_remote *remote = xcalloc(1, sizeof *remote);
    remote->walker.target = *target;
    remote->walker.salt = remote->walker.pid = memory.pid;
    /* Threads share most of what a walk reads, and each read of a process is a system call. */
    remote->memory = memory_cache_create(memory);
    remote->codes = codes;
    return remote;
}

/* One pass over the lists serves all threads. A list that is being changed may form a loop. */
static void index_states(struct python_remote *remote)
{
    struct python_walker *walker = &remote->walker;
    const struct python_layout *layout = &walker->target.layout;
    SCOPED(map_deinit) struct map seen = {0};
    walker->interpreter =
        python_read_word(walker, walker->target.runtime + layout->runtime_interpreters);
    while (walker->interpreter && !map_insert(&seen, walker->interpreter)->value++) {
        uint64_t state = python_first_state(walker);
        while (state && !map_insert(&seen, state)->value++ && python_read_state(walker, state)) {
            walker->thread_pointer = PYTHON_WORD(walker->object, layout->thread_id);
            /* The main interpreter comes last and wins, as its list is the one that may be long. */
            if (python_adopt_state(walker))
                map_insert(&remote->states, walker->thread_pointer)->value = state;
            state = PYTHON_WORD(walker->object, layout->thread_next);
        }
        python_next_interpreter(walker);
    }
}

struct python_remote *python_remote_create(struct target_memory memory,
                                           const struct python_target *target,
                                           struct python_codes *codes)
{
    struct python_remote *remote = create(memory, target, codes);
    index_states(remote);
    return remote;
}

void python_remote_destroy(struct python_remote *remote)
{
    if (!remote)
        return;
    map_deinit(&remote->states);
    free(remote->memory);
    free(remote);
}

void python_remote_turn_to(struct python_remote *remote, struct target_memory memory,
                           const struct python_target *target)
{
    memory_cache_reset(remote->memory, memory);
    remote->walker.target = *target;
    remote->walker.salt = remote->walker.pid = memory.pid;
    memset(remote->walker.memos, 0, sizeof remote->walker.memos);
    remote->walker.walk++;
}

bool python_remote_read_frame(struct python_remote *remote, struct target_memory *memory,
                              uint64_t address, struct python_raw_frame *frame)
{
    struct python_walker *walker = &remote->walker;
    struct target_memory *kept = remote->memory;
    walker->frame = address;
    walker->page_end = walker->data_frame = 0;
    remote->memory = memory;
    bool is_read = python_read_frame(walker);
    remote->memory = kept;
    uint64_t code =
        PYTHON_FRAME_MEMBER(python_word, walker, frame_code) & ~(uint64_t)PYTHON_POINTER_TAGS;
    struct python_memo *memo = python_memo_for(walker, code);
    if (!is_read || !(python_recall(walker, memo, code, 0) || python_meet_code(walker, code, memo)))
        return false;
    *frame = (struct python_raw_frame){
        .key = memo->key, .instruction = python_instruction(walker, memo), .address = address};
    return true;
}

const struct map *python_remote_threads(const struct python_remote *remote)
{
    return &remote->states;
}

struct python_objects python_remote_objects(const struct python_remote *remote)
{
    return (struct python_objects){.memory = remote->memory,
                                   .layout = &remote->walker.target.layout};
}

static uint64_t interpreter_of(struct python_remote *remote, uint64_t state)
{
    return python_read_word(&remote->walker,
                            state + remote->walker.target.layout.thread_interpreter);
}

struct python_walked python_remote_walk(struct python_remote *remote, uint64_t thread_pointer)
{
    struct python_walker *walker = &remote->walker;
    const struct map_entry *indexed = map_find(&remote->states, thread_pointer);
    walker->thread_pointer = thread_pointer;
    struct python_thread last = walker->thread;
    walker->thread = (struct python_thread){0};
    if (indexed)
        walker->thread =
            (struct python_thread){.state = indexed->value,
                                   .interpreter = interpreter_of(remote, indexed->value),
                                   .main.state = indexed->value};
    if (walker->thread.interpreter == last.interpreter)
        walker->thread.asyncio = last.asyncio;
    python_walk(walker);
    return (struct python_walked){.stack = &walker->stack,
                                  .addresses = remote->addresses,
                                  .state = walker->thread.misses ? 0 : walker->thread.state};
}

bool python_is_in_gil(struct target_memory memory, struct python_process *process, uint64_t address)
{
    const struct python_target *target = &process->interpreter.target;
    if (!process->gil) {
        SCOPED(python_remote_scoped) struct python_remote *remote = create(memory, target, NULL);
        process->gil = python_gil_of(&remote->walker, python_main_interpreter(&memory, target));
    }
    return process->gil && address - process->gil < target->layout.gil_size;
}

void python_remote_complete(struct target_memory memory, const struct python_target *target,
                            const struct python_piece_header *unread, struct python_codes *codes)
{
    SCOPED(python_remote_scoped) struct python_remote *remote = create(memory, target, codes);
    struct python_walker *walker = &remote->walker;
    if (python_read_code(walker, unread->address) &&
        (int32_t)PYTHON_HALF(walker->code, target->layout.code_first_line) == unread->first_line)
        python_describe_code(walker, unread->address, unread->key);
}
