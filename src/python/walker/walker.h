/*
 * Walks the Python frames of one thread that is not running. This source is compiled for BPF, for
 * the agent and for the recorder; walker_state.h says what each of them supplies.
 */
#pragma once

#include "python/walker/walker_interpreters.h"
#include "python/walker/walker_tasks.h"

/* Owners from this one on are the evaluator's entry frames, which lie on the C stack. */
#define PYTHON_OWNED_BY_EVALUATOR 3

#define PYTHON_OWNED_BY_THREAD 0 /* such frames lie in the data stack */
#define PYTHON_RUN_LENGTH 16

PYTHON_INLINE uint64_t python_frame_size(const struct python_layout *layout)
{
    return python_larger(layout->frame_owner + 1, layout->frame_instruction + 4);
}

/*
 * From 3.11 callers lie just below their callees in the data stack, so one read brings in a page of
 * them. That page outlasts the frames between them that lie elsewhere, as those of generators do.
 */
PYTHON_INLINE bool python_read_frame(struct python_walker *walker)
{
    uint64_t frame = walker->frame;
    uint64_t end = frame + python_frame_size(&walker->target.layout);
    if (frame % 8 || end < frame)
        return false;
    if (frame < walker->page_start || end > walker->page_end) {
        walker->frame_at = 0;
        if (walker->data_frame - frame >= PYTHON_DATA_CHUNK_SIZE)
            return python_read(walker, walker->window, end - frame, PYTHON_WINDOW_SIZE, frame);
        uint64_t start = walker->page_start = frame & -(uint64_t)LEAST_PAGE_SIZE;
        walker->page_end = 0;
        if (!python_read(walker, walker->window + PYTHON_WINDOW_SIZE, end - start,
                         PYTHON_FRAME_BYTES - PYTHON_WINDOW_SIZE, start))
            return false;
        walker->page_end = end;
    }
    walker->frame_at = PYTHON_WINDOW_SIZE + frame - walker->page_start;
    return true;
}

PYTHON_INLINE long python_push(struct python_walker *walker, uint64_t key, int32_t instruction)
{
    uint64_t count = python_opaque(walker->stack.count);
    if (count >= PYTHON_MOST_FRAMES) {
        walker->stack.end = PYTHON_WALK_TOO_DEEP;
        return PYTHON_STOP;
    }
    struct python_raw_frame *frame = &walker->stack.frames[count];
    frame->key = key;
    frame->instruction = instruction;
    frame->address = walker->frame;
#ifdef PYTHON_HOST_NOTE_FRAME
    PYTHON_HOST_NOTE_FRAME(walker, count);
#endif
    walker->stack.count = count + 1;
    return PYTHON_GO_ON;
}

/*
 * 3.12 may unlink a generator's frame while that is still the current one. Its caller is then
 * known only to a register, so each is tried as the first frame.
 */
static __attribute__((noinline)) long python_try_register(struct python_walker *walker)
{
    uint64_t next = python_opaque(walker->registers_tried++);
    walker->stack.count = 0;
    walker->landmark = walker->steps = 0;
    walker->met_entry = false;
    if (next < PYTHON_REGISTERS) {
        walker->frame = walker->registers[next];
        return PYTHON_GO_ON;
    }
    uint64_t cframe = walker->cframe;
    walker->cframe = 0;
    python_push(walker, PYTHON_MISSING, PYTHON_NOT_STARTED);
    return python_push(walker, cframe, PYTHON_ANCHOR);
}

/*
 * 3.11 and 3.12 publish a _PyCFrame before they fill it, so the first may point at anything. Its
 * frames count only if they lead to those of the second.
 */
PYTHON_INLINE long python_lose_track(struct python_walker *walker)
{
    if (walker->groups != 1)
        return PYTHON_STOP;
    if (walker->registers_tried)
        return python_try_register(walker);
    walker->stack.count = 0;
    walker->cframe = walker->landmark = walker->steps = 0;
    return PYTHON_GO_ON;
}

/* Moves on to the next _PyCFrame, and reads ahead to learn where its frames end. */
PYTHON_INLINE long python_enter_cframe(struct python_walker *walker)
{
    const struct python_layout *layout = &walker->target.layout;
    if (!walker->outer_next) {
        walker->stack.end = PYTHON_WALK_ROOT;
        return PYTHON_STOP;
    }
    walker->groups++;
    walker->cframe = walker->outer_cframe;
    walker->frame = walker->outer_frame;
    walker->outer_cframe = walker->outer_next;
    if (!python_read(walker, walker->object, layout->cframe_previous + 8, PYTHON_OBJECT_SIZE,
                     walker->outer_cframe))
        return PYTHON_STOP;
    walker->outer_frame = PYTHON_WORD(walker->object, layout->cframe_frame);
    walker->outer_next = PYTHON_WORD(walker->object, layout->cframe_previous);
    return PYTHON_GO_ON;
}

PYTHON_INLINE long python_take_frame(struct python_walker *walker)
{
    const struct python_layout *layout = &walker->target.layout;
    uint64_t frame = walker->frame;
    if (python_is_landmark(walker, frame) || !python_read_frame(walker))
        return python_lose_track(walker);
    long step = PYTHON_GO_ON;
    if (layout->minor >= 12 &&
        PYTHON_FRAME_MEMBER(uint8_t, walker, frame_owner) >= PYTHON_OWNED_BY_EVALUATOR) {
        walker->met_entry = true;
        if (!walker->cframe)
            step = python_push(walker, frame, PYTHON_ANCHOR);
    } else if (frame < walker->data_top || frame >= walker->data_limit) { /* else it is popped */
        const struct python_memo *memo = python_meet_frame(walker);
        if (memo)
            step = python_push(walker, memo->key, python_instruction(walker, memo));
        else if (walker->stack.count) /* a leaf on its way out may have let go of its code */
            return python_lose_track(walker);
    }
    if (layout->minor >= 11 &&
        PYTHON_FRAME_MEMBER(uint8_t, walker, frame_owner) == PYTHON_OWNED_BY_THREAD)
        walker->data_frame = frame;
    walker->frame = PYTHON_FRAME_MEMBER(python_word, walker, frame_previous);
    return step;
}

/*
 * Most of a deep stack is callers that lie in the page at hand and run known code. This takes some
 * of those in a row, and leaves all else to python_take_frame.
 */
PYTHON_APART int python_take_run(struct python_walker *walker)
{
    if (!walker)
        return false;
    const struct python_layout *layout = &walker->target.layout;
    uint64_t stop = python_has_cframes(layout) ? walker->outer_frame : walker->base_frame;
#ifdef __bpf__
#pragma clang loop unroll(disable)
#endif
    for (int turn = 0; turn < PYTHON_RUN_LENGTH; turn++) {
        uint64_t frame = walker->frame;
        /* The page ends with a frame, and going only down from there cannot form a loop. */
        if (frame < walker->page_start || frame >= walker->data_frame || frame % 8 ||
            frame == stop || (frame >= walker->data_top && frame < walker->data_limit))
            return false;
        uint64_t at = walker->frame_at = PYTHON_WINDOW_SIZE + frame - walker->page_start;
        uint64_t code =
            PYTHON_MEMBER_AT(python_word, walker, at, frame_code) & ~(uint64_t)PYTHON_POINTER_TAGS;
        struct python_memo *memo = python_memo_for(walker, code);
        if (PYTHON_MEMBER_AT(uint8_t, walker, at, frame_owner) != PYTHON_OWNED_BY_THREAD ||
            !python_recall(walker, memo, code,
                           PYTHON_MEMBER_AT(python_word, walker, at, frame_function)) ||
            python_push(walker, memo->key, python_instruction(walker, memo)))
            return false;
        walker->data_frame = frame;
        walker->frame = PYTHON_MEMBER_AT(python_word, walker, at, frame_previous);
    }
    return true;
}

/* Whether the first frames have come to an end without passing their evaluator's entry frame. */
PYTHON_INLINE bool python_is_cut_off(const struct python_walker *walker)
{
    if (walker->target.layout.minor != 12 || walker->groups != 1)
        return false;
    if (!walker->registers_tried)
        return !walker->frame && !walker->met_entry && walker->stack.count;
    return walker->frame == walker->outer_frame && !(walker->met_entry && walker->stack.count);
}

static long python_frame_step(uint64_t turn __attribute__((unused)), void *context)
{
    struct python_walker *walker = *(struct python_walker **)context;
    if (python_has_cframes(&walker->target.layout)) {
        uint64_t cframe = walker->cframe;
        if (!cframe)
            return python_enter_cframe(walker);
        if (python_is_cut_off(walker))
            return python_try_register(walker);
        if (walker->frame == walker->outer_frame) {
            walker->cframe = 0;
            return python_push(walker, cframe, PYTHON_ANCHOR);
        }
    } else if (walker->frame == walker->base_frame) {
        walker->stack.end = PYTHON_WALK_ROOT;
        return PYTHON_STOP;
    }
    if (python_take_frame(walker))
        return PYTHON_STOP;
    if (walker->data_frame - walker->page_start < LEAST_PAGE_SIZE &&
        walker->data_frame + python_frame_size(&walker->target.layout) <= walker->page_end &&
        !walker->registers_tried && (walker->cframe || !python_has_cframes(&walker->target.layout)))
        python_take_run(walker);
    return PYTHON_GO_ON;
}

/* Adds the frames of one thread state, and gets ready for those of the next. */
static long python_state_step(uint64_t turn __attribute__((unused)), void *context)
{
    struct python_walker *walker = *(struct python_walker **)context;
    walker->stack.end = PYTHON_WALK_BROKEN;
    PYTHON_REPEAT(3UL * PYTHON_MOST_FRAMES, python_frame_step, walker);
    if (walker->interpreter == walker->main_interpreter || walker->stack.end != PYTHON_WALK_ROOT)
        return PYTHON_STOP;
    /* Frames that lead to no anchor are half linked, and must not pass for the next state's. */
    uint64_t last = python_opaque(walker->stack.count - 1);
    if (last >= PYTHON_MOST_FRAMES || (walker->target.layout.minor >= 11 &&
                                       walker->stack.frames[last].instruction != PYTHON_ANCHOR))
        return PYTHON_STOP;
    if (python_push(walker, PYTHON_MISSING, PYTHON_STATE_END))
        return PYTHON_STOP;
    walker->landmark = walker->steps = 0;
    return python_stop_if(!python_find_older_state(walker));
}

/* Fills walker->stack, and passes on the pieces of code that the host does not know. */
PYTHON_INLINE void python_walk(struct python_walker *walker)
{
    walker->walk++;
    walker->stack.held_gil = 0;
    walker->stack.count = 0;
    walker->stack.end = PYTHON_WALK_ROOT;
    walker->cframe = walker->page_end = walker->data_frame = walker->data_limit = 0;
    walker->landmark = walker->steps = 0;
    walker->groups = walker->registers_tried = 0;
    walker->met_entry = false;
    walker->coroutine_flags = 0;
    if (!walker->target.runtime || !python_find_thread(walker))
        return;
    walker->era = python_find_era(walker);
    PYTHON_REPEAT(PYTHON_MOST_INTERPRETERS, python_state_step, walker);
    python_walk_tasks(walker);
}
