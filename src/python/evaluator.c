#include "python/evaluator.h"

#include "arch/arch.h"
#include "arch/host.h"

enum { WORD = 8, LARGEST_FRAME = 16384, MOST_ATTEMPTS = 24 };

static bool in_evaluator(const struct python_process *process, uint64_t pc)
{
    const struct python_interpreter *interpreter = &process->interpreter;
    return (pc >= interpreter->evaluator_start && pc < interpreter->evaluator_end) ||
           (pc >= interpreter->cold_start && pc < interpreter->cold_end);
}

static bool in_interpreter(const struct python_process *process, uint64_t pc)
{
    return pc >= process->interpreter.code_start && pc < process->interpreter.code_end;
}

static uint64_t place_of(const struct native_frame *frame)
{
    return frame->pc - frame->is_return_address;
}

/* The slot that holds `pc`, or else a free one, or else the last. */
static size_t call_site_slot(const struct python_process *process, uint64_t pc)
{
    size_t slot = 0;
    while (slot < PYTHON_CALL_SITES - 1 && process->call_sites[slot] &&
           process->call_sites[slot] != pc)
        slot++;
    return slot;
}

static bool calls_evaluator(const struct python_process *process, uint64_t pc)
{
    return pc && process->call_sites[call_site_slot(process, pc)] == pc;
}

bool is_evaluator(const struct python_process *process, const struct python_native_stack *stack,
                  size_t at)
{
    const struct native_frame *frame = &stack->frames[at];
    return in_evaluator(process, place_of(frame)) ||
           (frame->cfa - frame->sp == process->frame_size && in_interpreter(process, frame->pc) &&
            at + 1 < stack->count && calls_evaluator(process, frame[1].pc));
}

size_t count_evaluators(const struct python_process *process,
                        const struct python_native_stack *stack)
{
    size_t count = 0;
    for (size_t at = 0; at < stack->count; at++)
        count += is_evaluator(process, stack, at);
    return count;
}

void learn_evaluator(struct python_process *process, const struct python_native_stack *stack)
{
    for (size_t at = 0; at + 1 < stack->count; at++) {
        const struct native_frame *frame = &stack->frames[at];
        if (!in_evaluator(process, place_of(frame)))
            continue;
        process->call_sites[call_site_slot(process, frame[1].pc)] = frame[1].pc;
        /* A leaf may be in its prologue, and a call with many arguments pushes some. */
        uint64_t size = frame->cfa - frame->sp;
        if (frame->is_return_address && (!process->frame_size || size < process->frame_size))
            process->frame_size = size;
    }
}

bool is_perf_trampoline(struct python_process *process, const struct native_frame *callee,
                        uint64_t caller)
{
    if (process->interpreter.target.layout.minor < 12)
        return false;
    bool calls_evaluator = callee && in_evaluator(process, place_of(callee));
    /* Where the interpreter ends its functions with jumps, the caller may be an extension. */
    if (!in_interpreter(process, caller))
        return calls_evaluator && process->has_trampolines;
    if (calls_evaluator)
        return process->has_trampolines = true;
    /* The evaluator's cold part may have no symbol. */
    return process->has_trampolines &&
           (!callee || (in_interpreter(process, callee->pc) &&
                        callee->cfa - callee->sp >= process->frame_size));
}

bool holds_anchor(const struct python_process *process, const struct native_frame *frame,
                  uint64_t anchor)
{
    if (anchor < frame->sp || anchor - frame->sp >= LARGEST_FRAME)
        return false;
    return frame->cfa ? anchor < frame->cfa && in_interpreter(process, frame->pc)
                      : in_evaluator(process, place_of(frame));
}

/* 0 outside the copy. */
static uint64_t stack_word(const struct python_native_stack *stack, uint64_t address)
{
    uint64_t word = 0;
    stack_copy_read(&stack->copy, address, &word, sizeof word);
    return word;
}

/* The word without the signature that it may have as a return address into the interpreter. */
static uint64_t return_address_at(const struct python_process *process,
                                  const struct python_native_stack *stack, uint64_t slot)
{
    uint64_t word = stack_word(stack, slot);
    for (const uint8_t *width = arch_of(HOST_MACHINE)->address_widths; width && *width; width++)
        if (in_interpreter(process, word & (REGISTER_BIT(*width) - 1)))
            return word & (REGISTER_BIT(*width) - 1);
    return word;
}

/* Then a return address lies just below the frame that made the call. Else it is in a link. */
static bool calls_push(void)
{
    return arch_of(HOST_MACHINE)->call_size;
}

bool mentions_frame(const struct python_native_stack *stack, size_t at,
                    const struct python_raw_frame *frame)
{
    uint64_t start = stack->frames[at].sp;
    uint64_t end = MAX(stack->frames[at].cfa, stack->frames[MIN(at + 1, stack->count - 1)].cfa);
    for (uint64_t address = start; address < end && address - start < LARGEST_FRAME;
         address += WORD)
        if ((uint32_t)stack_word(stack, address) == frame->address)
            return true;
    return false;
}

/*
 * The evaluator's frame pointer, if it keeps one, given the slot of its callee's return address.
 * Until the frame's size is known, it is sought in the register and where callees saved that.
 */
static uint64_t find_frame_pointer(const struct python_process *process,
                                   const struct python_native_stack *stack, uint64_t slot)
{
    if (!calls_push())
        return stack_word(stack, slot - WORD);
    if (process->frame_size)
        return slot + process->frame_size - WORD;
    uint64_t lowest = slot + LARGEST_FRAME;
    for (uint64_t below = 0; below < LARGEST_FRAME; below += WORD) {
        uint64_t word = below ? stack_word(stack, slot - below) : stack->frame_pointer;
        bool is_in_use = slot - below >= stack->frames[0].sp;
        if (is_in_use && word > slot && word < lowest && word % (2 * WORD) == 0 &&
            in_interpreter(process, stack_word(stack, word + WORD)))
            lowest = word;
    }
    return lowest == slot + LARGEST_FRAME ? 0 : lowest;
}

/*
 * Unwinds as if `slot` held a return address into the evaluator. It lies below the usual one
 * by any arguments that the call has pushed.
 */
static struct python_native_stack unwind_from_slot(const struct python_process *process,
                                                   const struct python_native_stack *stack,
                                                   uint64_t slot, uint64_t usual_slot,
                                                   native_frame_vec *storage)
{
    struct python_native_stack resumed = *stack;
    storage->count = 0;
    resumed.reached_root =
        stack->unwind_from(stack->context, return_address_at(process, stack, slot), slot + WORD,
                           find_frame_pointer(process, stack, usual_slot), storage);
    resumed.frames = storage->items;
    resumed.count = storage->count;
    return resumed;
}

/* A stale return address leads nowhere. The true one leads to the next anchor or to the root. */
static bool leads_on(const struct python_process *process, const struct python_native_stack *stack,
                     struct python_frames python, uint32_t anchor)
{
    anchor = next_anchor(python, anchor + 1);
    for (size_t at = 1; anchor < python.count && at < stack->count; at++)
        if (holds_anchor(process, &stack->frames[at], python.items[anchor].key))
            return true;
    return stack->reached_root;
}

static bool resume_at_anchor(const struct python_process *process, struct python_frames python,
                             struct python_native_stack *stack, native_frame_vec *storage)
{
    uint32_t index = next_anchor(python, 0);
    if (index == python.count)
        return false;
    uint64_t anchor = python.items[index].key;
    if (anchor - stack->copy.address >= stack->copy.size)
        return false;
    unsigned attempts = 0;
    uint64_t learnt_offset = calls_push() ? process->anchor_offset : 0;
    /* The distance that earlier samples showed comes first, then each one in turn. */
    for (uint64_t turn = 0; turn < LARGEST_FRAME && attempts < MOST_ATTEMPTS; turn += WORD) {
        uint64_t slot = anchor - (turn ? turn : learnt_offset + WORD);
        bool is_learnt = !turn && learnt_offset;
        uint64_t pc = return_address_at(process, stack, slot);
        if (!(is_learnt ? in_interpreter(process, pc) : in_evaluator(process, pc)))
            continue;
        attempts++;
        struct python_native_stack resumed = unwind_from_slot(
            process, stack, slot, learnt_offset ? anchor - learnt_offset - WORD : slot, storage);
        if (resumed.count && holds_anchor(process, resumed.frames, anchor) &&
            ((is_learnt && is_evaluator(process, &resumed, 0)) ||
             leads_on(process, &resumed, python, index))) {
            *stack = resumed;
            return true;
        }
    }
    return false;
}

/* Without anchors, the proof is a whole stack with an evaluator for each frame that is left. */
static bool resume_by_count(const struct python_process *process, struct python_frames python,
                            struct python_native_stack *stack, native_frame_vec *storage)
{
    uint64_t first = MAX(ROUND_UP(stack->frames[stack->count - 1].sp, WORD), stack->copy.address);
    unsigned attempts = 0;
    for (uint64_t slot = first;
         slot - stack->copy.address < stack->copy.size && attempts < MOST_ATTEMPTS; slot += WORD) {
        if (!in_evaluator(process, return_address_at(process, stack, slot)))
            continue;
        attempts++;
        struct python_native_stack resumed = unwind_from_slot(process, stack, slot, slot, storage);
        if (resumed.reached_root && count_evaluators(process, &resumed) == python.count &&
            mentions_frame(&resumed, 0, python.items)) {
            *stack = resumed;
            return true;
        }
    }
    return false;
}

bool resume_at_evaluator(const struct python_process *process, struct python_frames python,
                         struct python_native_stack *stack, native_frame_vec *storage)
{
    if (!stack->unwind_from || !stack->count || !python.count)
        return false;
    return python_has_anchors(process) ? resume_at_anchor(process, python, stack, storage)
                                       : resume_by_count(process, python, stack, storage);
}
