#include "python/merge.h"

#include "base/alloc.h"
#include "model/catalog.h"
#include "python/evaluator.h"
#include "python/states.h"

enum { FRAMES_COMPARED = 4, GROUPS_AHEAD = 3 };

struct merge {
    struct python_process *process;
    struct python_codes *codes;
    struct python_frames python; /* those that have no place yet */
    struct python_frames tail;   /* see capture.h */
    struct python_native_stack native;
    mixed_frame_vec *merged;
    size_t first; /* of this stack's frames in `merged` */
    bool has_placed;
    /* Before 3.11: frames without an evaluator, as a generator's is while it passes on a throw. */
    size_t spare;
};

static void add_marker(struct merge *merge, enum mixed_kind kind)
{
    if (merge->merged->count > merge->first && vec_last(merge->merged)->kind == MIXED_GAP)
        merge->merged->count--;
    vec_push(merge->merged, (struct mixed_frame){.kind = kind});
}

static void drop_python(struct merge *merge, uint32_t count)
{
    merge->python.items += count;
    merge->python.count -= count;
}

static void add_frame(struct merge *merge, const struct python_raw_frame *raw)
{
    struct mixed_frame frame = {.kind = MIXED_PYTHON, .address = raw->address};
    enum python_lookup lookup = python_codes_find(merge->codes, raw, &frame.place);
    if (lookup == PYTHON_FOUND)
        vec_push(merge->merged, frame);
    else if (lookup == PYTHON_UNKNOWN)
        add_marker(merge, MIXED_GAP);
}

static void add_tasks(struct merge *merge)
{
    const struct python_raw_frame *tail = merge->tail.items;
    for (uint32_t task = 1, end; task < merge->tail.count; task = end) {
        for (end = task + 1; end < merge->tail.count && tail[end].instruction != PYTHON_TASK;)
            end++;
        for (uint32_t at = end; at-- > task;)
            add_frame(merge, &tail[at]);
    }
    merge->tail.count = 0;
}

static void add_python(struct merge *merge, uint32_t count)
{
    for (uint32_t at = 0; at < count; at++) {
        const struct python_raw_frame *raw = &merge->python.items[at];
        if (raw->instruction == PYTHON_ANCHOR)
            continue;
        add_frame(merge, raw);
        if (merge->tail.count > 1 && raw->address == merge->tail.items[1].address)
            add_tasks(merge);
        merge->has_placed = true;
    }
    drop_python(merge, count);
}

/* Frames that lead to no anchor are half linked, unless the walk was cut before it got there. */
static void drop_unanchored(struct merge *merge)
{
    struct python_frames *python = &merge->python;
    while (python->end != PYTHON_WALK_TOO_DEEP && python->count &&
           python->items[python->count - 1].instruction != PYTHON_ANCHOR)
        python->count--;
    /* A greenlet's chain ends in an anchor with no frames, which belongs to no evaluator. */
    while (python->count > 1 && python->items[python->count - 1].instruction == PYTHON_ANCHOR &&
           python->items[python->count - 2].instruction == PYTHON_ANCHOR)
        python->count--;
}

static bool place_by_anchor(struct merge *merge, size_t at)
{
    const struct native_frame *frame = &merge->native.frames[at];
    uint32_t start = 0;
    for (unsigned group = 0; group < GROUPS_AHEAD && start < merge->python.count; group++) {
        uint32_t end = next_anchor(merge->python, start);
        if (end == merge->python.count) {
            bool is_cut_group = !group && is_evaluator(merge->process, &merge->native, at);
            if (is_cut_group)
                add_python(merge, end);
            return is_cut_group;
        }
        uint64_t anchor = merge->python.items[end].key;
        if (holds_anchor(merge->process, frame, anchor)) {
            if (frame->is_return_address && frame->cfa - frame->sp == merge->process->frame_size)
                merge->process->anchor_offset = anchor - frame->sp;
            /* Groups that were passed over have no evaluator: they were being built or left. */
            if (start && merge->has_placed)
                add_marker(merge, MIXED_GAP);
            drop_python(merge, start);
            add_python(merge, end - start + 1);
            return true;
        }
        start = end + 1;
    }
    return false;
}

/* How many of the first Python frames are known to the evaluators from `from` on. */
static unsigned agreement(const struct merge *merge, size_t from)
{
    unsigned score = 0;
    uint32_t compared = MIN(merge->python.count, FRAMES_COMPARED);
    uint32_t next = 0;
    for (size_t at = from; at < merge->native.count && next < compared; at++)
        if (is_evaluator(merge->process, &merge->native, at))
            score += mentions_frame(&merge->native, at, &merge->python.items[next++]);
    return score;
}

/* Before 3.11, an evaluator that is starting or ending has no Python frame, yet makes calls. */
static bool runs_no_frame(const struct merge *merge, size_t at)
{
    if (merge->has_placed)
        return false;
    bool is_whole = merge->native.reached_root && merge->python.end == PYTHON_WALK_ROOT;
    size_t evaluators = count_evaluators(merge->process, &merge->native);
    if (is_whole && evaluators == merge->python.count)
        return false;
    unsigned with = agreement(merge, at);
    unsigned without = agreement(merge, at + 1);
    return without > with || (without == with && is_whole && evaluators == merge->python.count + 1);
}

static bool place_by_order(struct merge *merge, size_t at)
{
    if (!merge->python.count || !is_evaluator(merge->process, &merge->native, at) ||
        runs_no_frame(merge, at))
        return false;
    uint32_t most = MIN(merge->spare, merge->python.count - 1);
    uint32_t extra = 0;
    while (most && extra <= most &&
           !mentions_frame(&merge->native, at, &merge->python.items[extra]))
        extra++;
    extra = extra <= most ? extra : 0;
    merge->spare -= extra;
    add_python(merge, extra + 1);
    return true;
}

static void add_collector(struct merge *merge, const struct native_frame *frame)
{
    if (python_collector_holds(&merge->process->interpreter.collector,
                               frame->pc - frame->is_return_address))
        vec_push(merge->merged,
                 (struct mixed_frame){.kind = MIXED_PYTHON,
                                      .place.function = python_codes_mark(merge->codes, MARK_GC)});
}

/* Adds merge->native and the Python frames that it runs. False if the stack must be cut here. */
static bool add_native(struct merge *merge)
{
    bool has_anchors = python_has_anchors(merge->process);
    learn_evaluator(merge->process, &merge->native);
    if (!has_anchors && merge->native.reached_root) {
        size_t evaluators = count_evaluators(merge->process, &merge->native);
        merge->spare = merge->python.count - MIN(evaluators, merge->python.count);
    }
    for (size_t at = 0; at < merge->native.count; at++) {
        const struct native_frame *frame = &merge->native.frames[at];
        bool placed = has_anchors ? place_by_anchor(merge, at) : place_by_order(merge, at);
        if (placed && !merge->python.count && merge->python.end == PYTHON_WALK_TOO_DEEP)
            return false;
        bool is_between_frames = !has_anchors && !merge->has_placed && merge->python.count;
        if (!placed && frame->is_return_address && !is_between_frames &&
            is_evaluator(merge->process, &merge->native, at)) {
            /* What lies past the root of the Python frames is another coroutine's stack. */
            if (merge->has_placed && !merge->python.count)
                return false;
            add_marker(merge, MIXED_GAP);
        }
        vec_push(merge->merged, (struct mixed_frame){.kind = MIXED_NATIVE,
                                                     .is_return_address = frame->is_return_address,
                                                     .pc = frame->pc});
        add_collector(merge, frame);
        if (frame->lacks_caller)
            add_marker(merge, MIXED_GAP);
    }
    return true;
}

/* Adds the frames of one evaluator that was not found; before 3.11, of all that are left. */
static void add_group(struct merge *merge)
{
    add_python(merge, MIN(next_anchor(merge->python, 0) + 1, merge->python.count));
}

/* Returns whether it got to the root. */
static bool add_all(struct merge *merge)
{
    /* A resumed stack is in one of these while the next is tried in the other. */
    SCOPED(vec_deinit) native_frame_vec even = {0};
    SCOPED(vec_deinit) native_frame_vec odd = {0};
    for (unsigned turn = 0; add_native(merge); turn++) {
        uint32_t left = merge->python.count;
        if (!left || (left == 1 && merge->python.items->instruction == PYTHON_ANCHOR))
            return merge->native.reached_root;
        add_marker(merge, MIXED_GAP);
        while (!resume_at_evaluator(merge->process, merge->python, &merge->native,
                                    turn % 2 ? &odd : &even)) {
            add_group(merge);
            if (!merge->python.count)
                return false;
            add_marker(merge, MIXED_GAP);
        }
    }
    return false;
}

struct python_frames python_frames_tail(struct python_frames python)
{
    uint32_t start = 0;
    while (start < python.count && python.items[start].instruction != PYTHON_STEP)
        start++;
    return (struct python_frames){.items = start < python.count ? python.items + start : NULL,
                                  .count = python.count - start};
}

void python_merge(struct python_process *process, struct python_codes *codes,
                  struct python_frames python, const struct python_native_stack *native,
                  mixed_frame_vec *merged)
{
    struct python_frames tail = python_frames_tail(python);
    python.count -= tail.count;
    SCOPED(vec_deinit) python_raw_frame_vec ordered = {0};
    python = order_states(process, python, native, &ordered);
    struct merge merge = {.process = process,
                          .tail = tail,
                          .codes = codes,
                          .python = python,
                          .native = *native,
                          .merged = merged,
                          .first = merged->count};
    if (python_has_anchors(process))
        drop_unanchored(&merge);
    if (python.count && !merge.python.count && native->count && is_evaluator(process, native, 0))
        add_marker(&merge, MIXED_GAP);
    if (!add_all(&merge))
        add_marker(&merge, MIXED_TRUNCATED);
}
