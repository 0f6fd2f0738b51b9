/*
 * Finds a thread's state, with a bounded number of reads however many threads there are. CPython's
 * own "current state" will not do: it is empty or another thread's once the GIL is released.
 *
 * An address is taken only if the state there names this thread and its interpreter, so a wrong
 * guess costs one read. The guesses, in order:
 *
 *  1. The state that the thread had at its last sample.
 *  2. The front of the interpreter's list, where new states go.
 *  3. The holder of the GIL.
 *  4. Each pointer near the thread pointer. CPython keeps the thread's state under a pthread key,
 *     and from 3.15 in a thread-local variable. The C library stores both kinds there.
 *  5. The whole list, a part with each sample.
 */
#pragma once

#include "arch/host.h"
#include "python/walker/walker_state.h"

#define PYTHON_DATA_CHUNK_SIZE 16384
#define PYTHON_FRONT_STATES 8
#define PYTHON_STATES_PER_PART 64
#define PYTHON_MOST_GUESSES 256 /* in one sample, before the whole list is turned to */
#define PYTHON_MOST_INTERPRETERS 64
#define PYTHON_THREAD_STACK_SIZE (8UL << 20) /* by default */

/* The memory near the thread pointer is read in aligned blocks, so that none spans two pages. */
#define PYTHON_LOCAL_BLOCK 512UL
#define PYTHON_LOCAL_SIZE (HOST_LOCALS_BELOW + HOST_LOCALS_ABOVE)

/* A thread that keeps having no state is a native one, and is searched for less often. */
#define PYTHON_EAGER_MISSES 4
#define PYTHON_MISSES_PER_LOCAL_SEARCH 8
#define PYTHON_MISSES_PER_LIST_SEARCH 64

PYTHON_INLINE bool python_has_cframes(const struct python_layout *layout)
{
    return layout->minor == 11 || layout->minor == 12;
}

/* Reads a thread state into walker->object. */
PYTHON_INLINE bool python_read_state(struct python_walker *walker, uint64_t state)
{
    const struct python_layout *layout = &walker->target.layout;
    uint64_t size = python_larger(layout->thread_id + 8, layout->thread_data_top + 16);
    return python_read(walker, walker->object, size, PYTHON_OBJECT_SIZE, state);
}

/*
 * Whether this thread runs the state in walker->object. In 3.11 and 3.12 any thread may borrow a
 * subinterpreter's only state, which still names the thread that made it. Its _PyCFrame then tells:
 * a thread's stack lies just below its pointer, and the main thread's far above.
 */
PYTHON_INLINE bool python_is_own_state(struct python_walker *walker)
{
    const struct python_layout *layout = &walker->target.layout;
    uint64_t pointer = walker->thread_pointer;
    bool is_named = HOST_IS_THREAD(PYTHON_WORD(walker->object, layout->thread_id), pointer);
    if (HOST_SAVES_THREAD_POINTER_LATE && pointer == PYTHON_FIRST_THREAD)
        return walker->interpreter == walker->main_interpreter &&
               !PYTHON_WORD(walker->object, layout->thread_next);
    if (walker->interpreter == walker->main_interpreter || !python_has_cframes(layout))
        return is_named;
    /* The link to the state before it comes first. */
    if (PYTHON_WORD(walker->object, 0) || PYTHON_WORD(walker->object, layout->thread_next))
        return is_named;
    uint64_t cframe = PYTHON_WORD(walker->object, layout->thread_frame);
    return cframe > pointer ? is_named : pointer - cframe < PYTHON_THREAD_STACK_SIZE;
}

/* Gets ready to walk from the state in walker->object, if it has frames. */
static __attribute__((noinline)) bool python_adopt_state(struct python_walker *walker)
{
    const struct python_layout *layout = &walker->target.layout;
    uint64_t frame = PYTHON_WORD(walker->object, layout->thread_frame);
    walker->base_frame =
        layout->thread_base_frame ? PYTHON_WORD(walker->object, layout->thread_base_frame) : 0;
    if (frame == walker->base_frame)
        return false;
    if (python_has_cframes(layout)) {
        /* Only the state's own root _PyCFrame has none before it. */
        walker->outer_cframe = frame;
        if (!python_read(walker, walker->code, layout->cframe_previous + 8, PYTHON_OBJECT_SIZE,
                         frame))
            return false;
        walker->outer_next = PYTHON_WORD(walker->code, layout->cframe_previous);
        walker->outer_frame = PYTHON_WORD(walker->code, layout->cframe_frame);
        walker->data_top = PYTHON_WORD(walker->object, layout->thread_data_top);
        walker->data_limit = PYTHON_WORD(walker->object, layout->thread_data_top + 8);
        /* The two belong to different chunks for a moment when the data stack grows. */
        if (walker->data_limit - walker->data_top > PYTHON_DATA_CHUNK_SIZE)
            walker->data_limit = 0;
        return walker->outer_next;
    }
    walker->frame = frame;
    return true;
}

/* Sets is_found if `state` can be walked, and walker->state to the next one in its list, or 0. */
PYTHON_APART long python_try_state(struct python_walker *walker, uint64_t state)
{
    if (!walker)
        return PYTHON_GO_ON;
    const struct python_layout *layout = &walker->target.layout;
    walker->state = 0;
    if (!state || !walker->search_left)
        return PYTHON_GO_ON;
    walker->search_left--;
    if (!python_read_state(walker, state) ||
        PYTHON_WORD(walker->object, layout->thread_interpreter) != walker->interpreter)
        return PYTHON_GO_ON;
    walker->state = PYTHON_WORD(walker->object, layout->thread_next);
    if (!python_is_own_state(walker))
        return PYTHON_GO_ON;
    walker->own_state = state;
    walker->own_interpreter = walker->interpreter;
    if (!python_adopt_state(walker))
        return PYTHON_GO_ON;
    walker->is_found = true;
    return PYTHON_STOP;
}

static long python_front_step(uint64_t turn __attribute__((unused)), void *context)
{
    struct python_walker *walker = *(struct python_walker **)context;
    return python_stop_if(python_try_state(walker, walker->state) || !walker->state);
}

PYTHON_INLINE uint64_t python_gil_of(struct python_walker *walker, uint64_t interpreter)
{
    const struct python_layout *layout = &walker->target.layout;
    if (layout->runtime_gil)
        return walker->target.runtime + layout->runtime_gil;
    return python_read_word(walker, interpreter + layout->interpreter_gil);
}

/* The GIL keeps its last holder once it is released. Where it is turned off, it is never locked. */
PYTHON_INLINE uint64_t python_held_gil(struct python_walker *walker)
{
    const struct python_layout *layout = &walker->target.layout;
    if (!walker->own_state || walker->ignores_gil)
        return 0;
    uint64_t gil = python_gil_of(walker, walker->own_interpreter);
    bool is_held =
        python_read(walker, walker->code, layout->gil_locked + 4, PYTHON_OBJECT_SIZE, gil) &&
        PYTHON_WORD(walker->code, layout->gil_holder) == walker->own_state &&
        PYTHON_HALF(walker->code, layout->gil_locked) == 1;
    return is_held ? gil : 0;
}

/* Turn 0 tries the holder of the GIL, and the others a word near the thread pointer each. */
static long python_guess_step(uint64_t turn, void *context)
{
    struct python_walker *walker = *(struct python_walker **)context;
    const struct python_layout *layout = &walker->target.layout;
    uint64_t start = (walker->thread_pointer & -PYTHON_LOCAL_BLOCK) - HOST_LOCALS_BELOW;
    uint64_t offset = (turn - 1) * sizeof(python_word);
    uint64_t guess;
    if (!turn) {
        guess = python_read_word(walker,
                                 python_gil_of(walker, walker->interpreter) + layout->gil_holder);
    } else {
        if (offset % PYTHON_LOCAL_BLOCK == 0)
            walker->has_block =
                python_host_read(walker, walker->window, PYTHON_LOCAL_BLOCK, start + offset);
        guess = PYTHON_MEMBER(python_word, walker->window, PYTHON_LOCAL_BLOCK, offset);
        if (!walker->has_block)
            return PYTHON_GO_ON;
    }
    /* Numbers are passed over, and so are the pointers that the C library keeps to these words. */
    if (guess % 8 || guess >> HOST_ADDRESS_BITS || !(guess >> 20) ||
        guess - start < PYTHON_LOCAL_SIZE)
        return PYTHON_GO_ON;
    return python_stop_if(python_try_state(walker, guess));
}

PYTHON_INLINE uint64_t python_first_state(struct python_walker *walker)
{
    return python_read_word(walker,
                            walker->interpreter + walker->target.layout.interpreter_threads);
}

PYTHON_INLINE bool python_next_interpreter(struct python_walker *walker)
{
    walker->interpreter =
        python_read_word(walker, walker->interpreter + walker->target.layout.interpreter_next);
    return walker->interpreter;
}

/* The newest interpreter comes first: a thread may have entered it from an older one. */
static long python_interpreter_step(uint64_t turn __attribute__((unused)), void *context)
{
    struct python_walker *walker = *(struct python_walker **)context;
    const struct python_thread *thread = &walker->thread;
    uint64_t known = walker->interpreter == walker->main_interpreter ? thread->main.state
                     : walker->interpreter == thread->interpreter    ? thread->state
                                                                     : 0;
    if (python_try_state(walker, known))
        return PYTHON_STOP;
    walker->is_searching = true;
    walker->state = python_first_state(walker);
    PYTHON_REPEAT(PYTHON_FRONT_STATES, python_front_step, walker);
    if (!walker->is_found && walker->state) {
        walker->has_long_list = true;
        bool is_thorough = thread->misses < PYTHON_EAGER_MISSES ||
                           thread->misses % PYTHON_MISSES_PER_LOCAL_SEARCH == 0;
        uint64_t guesses = python_opaque(1 + is_thorough * PYTHON_LOCAL_SIZE / sizeof(python_word));
        PYTHON_REPEAT(guesses, python_guess_step, walker);
    }
    return !walker->is_found && walker->search_left && python_next_interpreter(walker)
               ? PYTHON_GO_ON
               : PYTHON_STOP;
}

static long python_list_step(uint64_t turn __attribute__((unused)), void *context)
{
    struct python_walker *walker = *(struct python_walker **)context;
    if (walker->state)
        return python_stop_if(python_try_state(walker, walker->state));
    if (!python_next_interpreter(walker))
        return PYTHON_STOP;
    walker->state = python_first_state(walker);
    return PYTHON_GO_ON;
}

/* Goes on where the last sample left off. If that state has been freed since, its list ends. */
PYTHON_INLINE void python_search_lists(struct python_walker *walker, uint64_t newest)
{
    struct python_thread *thread = &walker->thread;
    walker->search_left = PYTHON_STATES_PER_PART + 1;
    /* There were too many interpreters to get to the thread's last one. */
    if (walker->interpreter) {
        walker->interpreter = thread->interpreter;
        if (python_try_state(walker, thread->state))
            return;
    }
    walker->interpreter = thread->next_interpreter;
    walker->state = thread->next_state;
    if (!walker->interpreter) {
        /* A thread whose state is known, but has no frames, is most likely starting or ending. */
        uint32_t wait = walker->own_state || thread->state;
        if ((thread->misses + wait) % PYTHON_MISSES_PER_LIST_SEARCH)
            return;
        walker->interpreter = newest;
        walker->state = python_first_state(walker);
    }
    PYTHON_REPEAT(PYTHON_STATES_PER_PART, python_list_step, walker);
    thread->next_interpreter = walker->interpreter;
    thread->next_state = walker->state;
}

/* False if the thread runs no Python now. */
PYTHON_INLINE bool python_find_thread(struct python_walker *walker)
{
    struct python_thread *thread = &walker->thread;
    uint64_t ends[3]; /* of the list of interpreters, whose last is the main one; the next id */
    if (!python_host_read(walker, ends, sizeof ends,
                          walker->target.runtime + walker->target.layout.runtime_interpreters) ||
        !ends[0])
        return false;
    uint64_t newest = ends[0];
    walker->main_interpreter = ends[1];
    walker->interpreters_made = ends[2];
    walker->interpreter = newest;
    walker->own_state = 0;
    walker->is_found = walker->has_long_list = false;
    walker->search_left = PYTHON_MOST_GUESSES;
    PYTHON_REPEAT(PYTHON_MOST_INTERPRETERS, python_interpreter_step, walker);
    if (!walker->is_found && (walker->has_long_list || walker->interpreter))
        python_search_lists(walker, newest);
    walker->is_searching = false;
    walker->stack.held_gil = python_held_gil(walker);
    if (walker->own_state) {
        thread->state = walker->own_state;
        thread->interpreter = walker->own_interpreter;
        if (thread->interpreter == walker->main_interpreter)
            thread->main.state = thread->state;
    }
    thread->misses++;
    if (walker->is_found)
        thread->next_interpreter = thread->misses = 0;
    return walker->is_found;
}
