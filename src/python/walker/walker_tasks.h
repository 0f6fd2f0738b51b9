/*
 * Adds the tail that capture.h describes: the asyncio task that the thread runs, and the tasks that
 * await it. A task may be gone a moment later, so this too is read while the thread cannot run.
 *
 * Nothing points from a task to its awaiter, except the callbacks that run when it is done:
 *
 *     await                  the awaiter's own wake-up method
 *     gather, wait, shield   a closure, which holds another future, whose callbacks lead on
 *     wait_for, to 3.11      a partial function with such a future as its argument
 *     TaskGroup              a method of the group, which knows its parent task
 */
#pragma once

#include "python/walker/walker_frame.h"
#include "python/walker/walker_objects.h"

#define PYTHON_MODULES_PER_WALK 2048
#define PYTHON_MOST_LOOPS 64 /* entries in the dict of running tasks */
#define PYTHON_MOST_CALLBACKS 8
#define PYTHON_MOST_CELLS 8
#define PYTHON_MOST_LOCALS 64UL
#define PYTHON_MOST_AWAITS 256 /* in one task */
#define PYTHON_YIELD_FROM 72   /* the opcode, to 3.10 */

PYTHON_INLINE bool python_add_to_tail(struct python_walker *walker, uint64_t key,
                                      int32_t instruction, uint32_t address)
{
    uint64_t count = python_opaque(walker->stack.count);
    if (count >= PYTHON_MOST_FRAMES)
        return false;
    walker->stack.frames[count] =
        (struct python_raw_frame){.key = key, .instruction = instruction, .address = address};
    walker->stack.count = count + 1;
    return true;
}

PYTHON_INLINE uint64_t python_frame_of(struct python_walker *walker, uint64_t coroutine)
{
    uint64_t member = coroutine + walker->target.layout.generator_frame;
    return walker->target.layout.minor >= 11 ? member : python_peek(walker, member);
}

/* To 3.13, sets thread.current_tasks. Each module is looked at once, while the dict keeps its keys.
 */
static __attribute__((noinline)) void python_find_asyncio(struct python_walker *walker)
{
    const struct python_layout *layout = &walker->target.layout;
    struct python_asyncio *asyncio = &walker->thread.asyncio;
    uint64_t modules =
        python_peek(walker, walker->thread.interpreter + layout->interpreter_modules);
    uint64_t keys = python_peek(walker, modules + layout->dict_keys);
    python_open_keys(walker, keys, 0);
    uint64_t count = walker->lookup.left;
    if (keys == asyncio->module_keys && asyncio->modules_searched <= count)
        python_skip_entries(&walker->lookup, asyncio->modules_searched);
    walker->lookup.wanted = PYTHON_NAME("_asyncio");
    uint64_t module = python_search_entries(walker, PYTHON_MODULES_PER_WALK);
    asyncio->module_keys = keys;
    asyncio->modules_searched = count - walker->lookup.left;
    walker->lookup.wanted = PYTHON_NAME("_current_tasks");
    if (module)
        asyncio->current_tasks = python_find_attribute(walker, module);
}

/* Works out the layout from lookup.type, which is _asyncio.Task. */
PYTHON_INLINE bool python_lay_out_tasks(struct python_walker *walker)
{
    const struct python_layout *layout = &walker->target.layout;
    uint64_t type = walker->lookup.type;
    uint64_t key = python_mix(walker->salt, type);
    if (walker->tasks.laid_out == key)
        return true;
    uint64_t future = python_peek(walker, type + layout->type_base);
    bool is_known = asyncio_lay_out(
        layout, python_peek(walker, future + layout->type_instance_size),
        python_peek(walker, type + layout->type_instance_size), &walker->tasks.layout);
    walker->tasks.laid_out = is_known ? key : 0;
    return is_known;
}

static long python_root_step(uint64_t turn, void *context)
{
    struct python_walker *walker = *(struct python_walker **)context;
    uint64_t at = python_opaque(walker->stack.count - 1 - turn);
    if (at >= PYTHON_MOST_FRAMES)
        return PYTHON_STOP;
    const struct python_raw_frame *frame = &walker->stack.frames[at];
    if (frame->address != walker->tasks.root || frame->instruction == PYTHON_ANCHOR)
        return PYTHON_GO_ON;
    walker->tasks.task = walker->tasks.candidate;
    return PYTHON_STOP;
}

/* Sets tasks.task if the coroutine of `task` is among this thread's frames. */
PYTHON_APART long python_try_task(struct python_walker *walker, uint64_t task)
{
    if (!walker || !task)
        return PYTHON_GO_ON;
    struct python_task_walk *tasks = &walker->tasks;
    if (python_kind_of(walker, task) != PYTHON_TASK_OBJECT || !python_lay_out_tasks(walker)) {
        tasks->met_unknown = true;
        return PYTHON_GO_ON;
    }
    tasks->candidate = task;
    tasks->root = python_frame_of(walker, python_peek(walker, task + tasks->layout.task_coroutine));
    PYTHON_REPEAT(PYTHON_MOST_FRAMES, python_root_step, walker);
    return tasks->task ? PYTHON_STOP : PYTHON_GO_ON;
}

/* The newest entries come last. */
static long python_loop_step(uint64_t turn __attribute__((unused)), void *context)
{
    struct python_walker *walker = *(struct python_walker **)context;
    struct python_lookup_state *lookup = &walker->lookup;
    if (!lookup->left)
        return PYTHON_STOP;
    lookup->left--;
    uint64_t task = python_peek(walker, lookup->value_at + lookup->left * lookup->value_step);
    return python_opaque(python_try_task(walker, task)) & PYTHON_STOP;
}

PYTHON_INLINE void python_find_running_task(struct python_walker *walker)
{
    const struct python_layout *layout = &walker->target.layout;
    if (layout->thread_task) {
        python_try_task(walker, python_peek(walker, walker->thread.state + layout->thread_task));
        return;
    }
    walker->is_searching = true; /* these dicts are shared with other threads */
    if (!walker->thread.asyncio.current_tasks)
        python_find_asyncio(walker);
    if (walker->thread.asyncio.current_tasks) {
        python_open_keys(
            walker, python_peek(walker, walker->thread.asyncio.current_tasks + layout->dict_keys),
            0);
        PYTHON_REPEAT(PYTHON_MOST_LOOPS, python_loop_step, walker);
    }
    walker->is_searching = false;
}

/* Whether each of the word's bytes is a digit, or past the end of the text. */
PYTHON_INLINE bool python_are_digits(uint64_t word)
{
    uint64_t letters = python_text_mask(word);
    letters >>= word >> 56 ? 0 : 8;
    uint64_t excess = word ^ 0x3030303030303030U;
    return !((excess | (excess + 0x0606060606060606U)) & 0xf0f0f0f0f0f0f0f0U & letters);
}

/* From 3.12 a default name is an int, until it is asked for. */
PYTHON_INLINE bool python_is_default_name(struct python_walker *walker, uint64_t name)
{
    if (python_kind_of(walker, name) != PYTHON_STR)
        return true;
    python_read_str(walker, name);
    const struct python_name *text = &walker->lookup.name;
    return text->start << 24 == PYTHON_NAME("Task-").start << 24 &&
           python_are_digits(text->start >> 40) && python_are_digits(text->rest);
}

/* A task's name is passed on as a code object's would be. */
PYTHON_APART uint64_t python_name_task(struct python_walker *walker)
{
    if (!walker)
        return PYTHON_MISSING;
    uint64_t name = python_peek(walker, walker->tasks.task + walker->tasks.layout.task_name);
    if (python_is_default_name(walker, name))
        return PYTHON_UNNAMED_TASK;
    uint64_t key = python_mix(python_mix(~walker->salt, name), python_hash_text(walker, name)) | 1;
    uint64_t mark = python_mark(walker, key);
    if (python_host_knows(walker, mark))
        return key;
    uint8_t width = python_open_text(walker, name);
    walker->piece.header = (struct python_piece_header){
        .key = key, .pid = walker->pid, .part = PYTHON_PART_NAME, .width = width};
    walker->is_unread = walker->is_refused = false;
    PYTHON_REPEAT(1, python_piece_step, walker);
    if (!walker->is_unread && !walker->is_refused)
        python_host_remember(walker, mark);
    return key;
}

/* A generator that is suspended at a plain yield awaits nothing, whatever its frame holds. */
static __attribute__((noinline)) bool python_yields_from(struct python_walker *walker,
                                                         uint64_t code, uint64_t instruction)
{
    const struct python_layout *layout = &walker->target.layout;
    if (layout->minor >= 13)
        return (uint8_t)python_read_word(walker, walker->tasks.awaited + layout->generator_state) ==
               (uint8_t)(layout->generator_created + 2);
    if (layout->minor >= 11) /* the argument of the RESUME that follows */
        return python_read_word(walker, code + layout->code_bytecode + instruction + 3) & 2;
    uint64_t bytecode = python_read_word(walker, code + layout->code_instructions);
    return (uint8_t)python_read_word(walker, bytecode + layout->bytes_data + instruction + 2) ==
           PYTHON_YIELD_FROM;
}

/* The address just past the values of the frame in the window. */
PYTHON_INLINE uint64_t python_values_end(struct python_walker *walker)
{
    const struct python_layout *layout = &walker->target.layout;
    if (layout->minor < 10 || layout->minor >= 14)
        return PYTHON_FRAME_MEMBER(python_word, walker, frame_values_top);
    uint64_t start = layout->minor == 10 ? PYTHON_FRAME_MEMBER(python_word, walker, frame_values)
                                         : walker->frame + layout->frame_values;
    return start + 8UL * PYTHON_FRAME_MEMBER(python_half, walker, frame_values_top);
}

static long python_local_step(uint64_t turn, void *context)
{
    struct python_walker *walker = *(struct python_walker **)context;
    if ((PYTHON_WORD(walker->object, 8 * turn) & ~(uint64_t)PYTHON_POINTER_TAGS) !=
        walker->tasks.group)
        return PYTHON_GO_ON;
    walker->tasks.group_end = walker->stack.count;
    return PYTHON_STOP;
}

/* Notes how far the chain has come, if the frame in the window holds the task group. */
static __attribute__((noinline)) void python_look_for_group(struct python_walker *walker)
{
    uint64_t start = walker->frame + walker->target.layout.frame_values;
    uint64_t count =
        python_opaque(python_smaller((python_values_end(walker) - start) / 8, PYTHON_MOST_LOCALS));
    if (python_read(walker, walker->object, 8 * count, PYTHON_OBJECT_SIZE, start))
        PYTHON_REPEAT(count, python_local_step, walker);
}

/* Reads an object into the window: as a rule all of it, but from the next page only `least` bytes.
 */
PYTHON_INLINE bool python_fill_window(struct python_walker *walker, uint64_t object, uint64_t least)
{
    uint64_t usual =
        walker->target.layout.minor >= 11 ? PYTHON_OBJECT_SIZE / 2 : PYTHON_OBJECT_SIZE;
    uint64_t size = python_smaller(LEAST_PAGE_SIZE - object % LEAST_PAGE_SIZE, usual);
    walker->window_start = object;
    walker->window_end = object + python_larger(size, least);
    return python_read(walker, walker->window, walker->window_end - object, PYTHON_WINDOW_SIZE,
                       object);
}

PYTHON_INLINE uint64_t python_window_word(struct python_walker *walker, uint64_t address)
{
    if (address < walker->window_start || address + 8 > walker->window_end)
        return python_peek(walker, address);
    return PYTHON_MEMBER(python_word, walker->window, PYTHON_WINDOW_SIZE,
                         address - walker->window_start);
}

/* Goes from the coroutine in the window to its frame. False unless that is suspended. */
PYTHON_INLINE bool python_read_suspended(struct python_walker *walker)
{
    const struct python_layout *layout = &walker->target.layout;
    uint64_t start = walker->tasks.awaited;
    uint64_t least = layout->generator_frame + layout->frame_values;
    walker->frame = start + layout->generator_frame;
    if (layout->minor < 11) {
        start = walker->frame = python_window_word(walker, walker->frame);
        least = layout->frame_state + 1;
    }
    if ((start != walker->window_start || start + least > walker->window_end) &&
        !python_fill_window(walker, start, least))
        return false;
    walker->frame_at = walker->frame - start;
    int8_t state = PYTHON_MEMBER(int8_t, walker->window, PYTHON_WINDOW_SIZE,
                                 layout->generator_state + layout->frame_state);
    if (layout->minor < 10)
        return !state;
    return state > (int8_t)layout->generator_created && state < (int8_t)layout->generator_running;
}

/* Adds tasks.awaited, if it is a coroutine, and goes on to what it awaits. */
PYTHON_APART long python_add_awaited(struct python_walker *walker)
{
    if (!walker)
        return PYTHON_STOP;
    struct python_task_walk *tasks = &walker->tasks;
    if (python_is_landmark(walker, tasks->awaited) ||
        !python_fill_window(walker, tasks->awaited, 0))
        return PYTHON_STOP;
    uint64_t type = python_window_word(walker, tasks->awaited + walker->target.layout.object_type);
    uint32_t kind = PYTHON_COROUTINE;
    if (!type || type != tasks->coroutine_type)
        kind = python_kind_of_type(walker, type);
    tasks->coroutine_type = kind == PYTHON_COROUTINE ? type : 0;
    if (kind == PYTHON_WRAPPER) {
        tasks->awaited = python_window_word(walker, tasks->awaited + tasks->layout.wrapped);
        return PYTHON_GO_ON;
    }
    if ((kind != PYTHON_COROUTINE && kind != PYTHON_GENERATOR) || !python_read_suspended(walker))
        return PYTHON_STOP;
    struct python_memo *memo = python_meet_frame(walker);
    if (!memo)
        return PYTHON_STOP;
    int32_t instruction = python_instruction(walker, memo);
    if (!python_add_to_tail(walker, memo->key, instruction, 0))
        return PYTHON_STOP;
    if (tasks->group)
        python_look_for_group(walker);
    if (kind == PYTHON_GENERATOR && !python_yields_from(walker, memo->address, instruction))
        return PYTHON_STOP;
    tasks->awaited =
        python_window_word(walker, python_values_end(walker) - tasks->layout.awaited_depth) &
        ~(uint64_t)PYTHON_POINTER_TAGS;
    return PYTHON_GO_ON;
}

static long python_await_step(uint64_t turn __attribute__((unused)), void *context)
{
    return python_opaque(python_add_awaited(*(struct python_walker **)context)) & PYTHON_STOP;
}

/* Takes a future that is no task as the next link, if something still waits for it. */
PYTHON_INLINE void python_try_future(struct python_walker *walker, uint64_t future)
{
    const struct asyncio_layout *layout = &walker->tasks.layout;
    if (python_kind_of(walker, future) == PYTHON_FUTURE &&
        (python_peek(walker, future + layout->future_callback) ||
         python_peek(walker, future + layout->future_callbacks)))
        walker->tasks.next = future;
}

PYTHON_INLINE uint64_t python_item(struct python_walker *walker, uint64_t tuple, uint64_t index)
{
    return python_peek(walker, tuple + walker->target.layout.tuple_items + 8 * index);
}

PYTHON_INLINE uint64_t python_length(struct python_walker *walker, uint64_t sequence, uint64_t most)
{
    return python_opaque(
        python_smaller(python_peek(walker, sequence + walker->target.layout.object_size), most));
}

static long python_cell_step(uint64_t turn, void *context)
{
    struct python_walker *walker = *(struct python_walker **)context;
    struct python_task_walk *tasks = &walker->tasks;
    tasks->cell += turn != 0;
    if (tasks->cell >= python_length(walker, tasks->cells, PYTHON_MOST_CELLS))
        tasks->cell = 0;
    uint64_t cell = python_item(walker, tasks->cells, tasks->cell);
    python_try_future(walker, python_peek(walker, cell + walker->target.layout.cell_value));
    return walker->tasks.next ? PYTHON_STOP : PYTHON_GO_ON;
}

PYTHON_INLINE void python_read_function_name(struct python_walker *walker, uint64_t function)
{
    python_read_str(walker, python_peek(walker, function + walker->target.layout.function_name));
}

PYTHON_INLINE void python_follow_closure(struct python_walker *walker, uint64_t function)
{
    python_read_function_name(walker, function);
    if (!PYTHON_IS_NAMED(walker, "_done_callback") && !PYTHON_IS_NAMED(walker, "_on_completion") &&
        !PYTHON_IS_NAMED(walker, "_inner_done_callback"))
        return;
    walker->tasks.cells = python_peek(walker, function + walker->target.layout.function_closure);
    uint64_t count = python_length(walker, walker->tasks.cells, PYTHON_MOST_CELLS);
    PYTHON_REPEAT(count, python_cell_step, walker);
}

/* A partial function and a method both start with the function, and then have its arguments. */
PYTHON_INLINE void python_follow_bound(struct python_walker *walker, uint64_t callback)
{
    uint64_t second = callback + walker->target.layout.method_self;
    python_read_function_name(walker, python_peek(walker, second - 8));
    uint64_t bound = python_peek(walker, second);
    if (PYTHON_IS_NAMED(walker, "_release_waiter")) {
        python_try_future(walker, python_item(walker, bound, 0));
    } else if (PYTHON_IS_NAMED(walker, "_on_task_done")) {
        walker->lookup.wanted = PYTHON_NAME("_parent_task");
        uint64_t parent = python_find_attribute(walker, bound);
        if (python_kind_of(walker, parent) == PYTHON_TASK_OBJECT) {
            walker->tasks.next = walker->tasks.task = parent;
            walker->tasks.group = bound;
        }
    }
}

PYTHON_INLINE void python_follow_wakeup(struct python_walker *walker, uint64_t callback)
{
    struct python_task_walk *tasks = &walker->tasks;
    uint64_t task = python_peek(walker, callback + tasks->layout.wakeup_task);
    if (python_kind_of(walker, task) == PYTHON_TASK_OBJECT &&
        python_peek(walker, task + tasks->layout.task_waiter) == tasks->future)
        tasks->next = tasks->task = task;
}

/* The first callback stands apart, and the rest are in a list of pairs. */
PYTHON_INLINE uint64_t python_callback(struct python_walker *walker, uint64_t index)
{
    const struct python_task_walk *tasks = &walker->tasks;
    if (!index)
        return python_peek(walker, tasks->future + tasks->layout.future_callback);
    uint64_t list = python_peek(walker, tasks->future + tasks->layout.future_callbacks);
    if (!list || index > python_length(walker, list, PYTHON_MOST_CALLBACKS))
        return 0;
    uint64_t items = python_peek(walker, list + walker->target.layout.list_items);
    return python_item(walker, python_peek(walker, items + 8 * (index - 1)), 0);
}

static long python_callback_step(uint64_t turn, void *context)
{
    struct python_walker *walker = *(struct python_walker **)context;
    uint64_t callback = python_callback(walker, turn);
    if (!callback)
        return turn ? PYTHON_STOP : PYTHON_GO_ON;
    uint32_t kind = python_kind_of(walker, callback);
    if (kind == PYTHON_WAKEUP)
        python_follow_wakeup(walker, callback);
    else if (kind == PYTHON_FUNCTION)
        python_follow_closure(walker, callback);
    else if (kind == PYTHON_METHOD || kind == PYTHON_PARTIAL)
        python_follow_bound(walker, callback);
    return walker->tasks.next ? PYTHON_STOP : PYTHON_GO_ON;
}

/* Tasks that await one another form a ring. */
static long python_ring_step(uint64_t turn, void *context)
{
    struct python_task_walk *tasks = &(*(struct python_walker **)context)->tasks;
    if (tasks->links[python_opaque(turn) % PYTHON_MOST_LINKS] == tasks->next)
        tasks->next = 0;
    return PYTHON_GO_ON;
}

/*
 * A group's parent may be busy in the body of its `async with`. What it awaits there does not await
 * the child, so its chain ends at the last coroutine that holds the group, or else at the first.
 */
PYTHON_INLINE void python_add_coroutines(struct python_walker *walker)
{
    struct python_task_walk *tasks = &walker->tasks;
    tasks->group_end = walker->stack.count + 1;
    tasks->awaited = python_peek(walker, tasks->task + tasks->layout.task_coroutine);
    walker->landmark = walker->steps = 0;
    PYTHON_REPEAT(PYTHON_MOST_AWAITS, python_await_step, walker);
    if (tasks->group && tasks->group_end < walker->stack.count)
        walker->stack.count = tasks->group_end;
}

/* Adds tasks.task, if the last link was one, and goes on from tasks.future to what waits for it. */
static long python_link_step(uint64_t turn, void *context)
{
    struct python_walker *walker = *(struct python_walker **)context;
    struct python_task_walk *tasks = &walker->tasks;
    if (tasks->task) {
        if (!python_add_to_tail(walker, python_name_task(walker), PYTHON_TASK,
                                turn ? 0 : tasks->root))
            return PYTHON_STOP;
        if (python_opaque(turn))
            python_add_coroutines(walker);
    }
    tasks->links[python_opaque(turn) % PYTHON_MOST_LINKS] = tasks->future;
    tasks->task = tasks->group = tasks->next = 0;
    PYTHON_REPEAT(PYTHON_MOST_CALLBACKS, python_callback_step, walker);
    uint64_t links = python_opaque(turn + 1);
    PYTHON_REPEAT(links, python_ring_step, walker);
    tasks->future = tasks->next;
    return tasks->next ? PYTHON_GO_ON : PYTHON_STOP;
}

/* A loop enters a context for each callback, so other stacks have no tail. False for none. */
PYTHON_APART int python_walk_tasks(struct python_walker *walker)
{
    if (!walker)
        return false;
    struct python_task_walk *tasks = &walker->tasks;
    const struct python_layout *layout = &walker->target.layout;
    uint64_t thread_end = walker->stack.count;
    if (!python_host_read(walker, &tasks->context, sizeof tasks->context,
                          walker->thread.state + layout->thread_context) ||
        !tasks->context.current)
        return false;
    tasks->task = tasks->coroutine_type = 0;
    tasks->met_unknown = false;
    if (walker->coroutine_flags)
        python_find_running_task(walker);
    if (!tasks->task &&
        !(uint32_t)python_read_word(walker, tasks->context.current + layout->context_entered))
        return false;
    if (!python_add_to_tail(walker, tasks->context.version, PYTHON_STEP,
                            tasks->met_unknown && !tasks->task) ||
        !tasks->task)
        return true;
    tasks->future = tasks->task;
    PYTHON_REPEAT(PYTHON_MOST_LINKS, python_link_step, walker);
    if (!tasks->future && walker->stack.count < PYTHON_MOST_FRAMES)
        return true;
    /* There were more tasks, or no room for the whole of the last one. */
    if (walker->stack.count == PYTHON_MOST_FRAMES && thread_end + 2 < PYTHON_MOST_FRAMES)
        walker->stack.count = thread_end + 2;
    python_add_to_tail(walker, PYTHON_MISSING, PYTHON_TASK, 0);
    return true;
}
