#include "record/mixed_stack.h"
#include "base/alloc.h"
#include "base/containers/hash.h"
#include "base/text.h"
#include "python/evaluator.h"
#include "target/memory.h"

enum { EXCERPT_COUNT = 4096 };

struct unwinding {
    struct stack_mixer *mixer;
    pid_t pid;
    struct address_space *space;
    struct python_process *python;
    struct unwind_input input;
};

void stack_mixer_deinit(struct stack_mixer *mixer)
{
    rule_cache_deinit(&mixer->rules);
    python_codes_deinit(&mixer->codes);
    vec_deinit(&mixer->native);
    outer_memory_deinit(&mixer->outer);
    free(mixer->excerpts);
}

static bool is_in_greenlet_module(const struct mapping *mapping)
{
    return mapping && text_starts_with(mapping->binary->name, "_greenlet.");
}

/* Whether this is the function that calls a greenlet's code. From greenlet 2.0 it is exported. */
static bool starts_greenlet(const struct address_space *space, uint64_t address)
{
    const struct mapping *mapping = address_space_find(space, address);
    struct binary_function function;
    return is_in_greenlet_module(mapping) &&
           binary_function_at(mapping->binary, mapping_offset(mapping, address), &function) &&
           (strstr(function.name, "inner_bootstrap") ||
            text_equals(function.name, "g_initialstub"));
}

/* What lies beyond a greenlet's start belongs to others, however much it looks like its callers. */
static bool cut_at_greenlet(const struct address_space *space, native_frame_vec *frames)
{
    const struct mapping *mapping = NULL;
    bool is_in_module = false;
    for (size_t at = 0; at < frames->count; at++) {
        uint64_t address = frames->items[at].pc - frames->items[at].is_return_address;
        if (!mapping || address < mapping->start || address >= mapping->end) {
            mapping = address_space_find(space, address);
            is_in_module = is_in_greenlet_module(mapping);
        }
        if (is_in_module && starts_greenlet(space, address)) {
            frames->count = at + 1;
            return true;
        }
    }
    return false;
}

/* `frames` must be empty. True if they reach the root of the thread, or of a greenlet. */
static bool unwind_to_root(const struct unwinding *unwinding, const struct unwind_input *input,
                           native_frame_vec *frames)
{
    enum unwind_end end = unwind(&unwinding->mixer->rules, input, frames);
    return (unwinding->python && cut_at_greenlet(unwinding->space, frames)) || end == UNWIND_ROOT;
}

static bool is_trampoline(void *python, const struct native_frame *callee, uint64_t caller)
{
    return is_perf_trampoline(python, callee, caller);
}

/* A JIT reuses its memory, so this reads anew for as long as the process lives. */
static struct cursor read_jit_code(void *context, uint64_t pc)
{
    const struct unwinding *unwinding = context;
    struct stack_mixer *mixer = unwinding->mixer;
    if (!mixer->excerpts)
        mixer->excerpts = xcalloc(EXCERPT_COUNT, sizeof *mixer->excerpts);
    struct target_memory memory = memory_of_process(unwinding->pid);
    struct jit_excerpt fresh = {.key = hash_pair(unwinding->pid, pc)};
    fresh.size = memory_read_some(&memory, fresh.bytes, sizeof fresh.bytes, pc);
    struct jit_excerpt *kept = &mixer->excerpts[fresh.key % EXCERPT_COUNT];
    if (fresh.size)
        *kept = fresh;
    return cursor_over(kept->bytes, kept->key == fresh.key ? kept->size : 0, false);
}

static bool unwind_from(void *context, uint64_t pc, uint64_t sp, uint64_t frame_pointer,
                        native_frame_vec *frames)
{
    const struct unwinding *unwinding = context;
    struct unwind_input input = unwinding->input;
    input.registers.known = 0;
    registers_set(&input.registers, REGISTER_PC, pc);
    registers_set(&input.registers, REGISTER_SP, sp);
    registers_set(&input.registers, REGISTER_FP, frame_pointer);
    input.pc_is_return_address = true;
    return unwind_to_root(unwinding, &input, frames);
}

static bool is_32_bit(const struct address_space *space, const struct registers *registers)
{
    if (registers->values[REGISTER_SP] > UINT32_MAX)
        return false;
    vec_for_each (mapping, &space->mappings)
        if (mapping->binary->kind == BINARY_FILE && binary_file(mapping->binary))
            return !binary_file(mapping->binary)->is_64_bit;
    return false;
}

static void load_outer(struct outer_memory *outer, const struct user_state *state,
                       const struct unwind_input *input)
{
    const struct arch *arch = input->arch;
    if (state->chain_length)
        outer_memory_load_chain(outer, input->is_32_bit && arch->narrow ? arch->narrow : arch,
                                state->stacks, state->registers.values[REGISTER_FP], state->chain,
                                state->chain_length);
    else
        outer_memory_load(outer, state->outer);
}

/* Evaluators are on the thread's own stack, which it leaves for a handler or for a goroutine. */
static struct stack_copy stack_of_evaluators(const struct user_state *state,
                                             const struct outer_memory *outer)
{
    return outer->go_stack.size && !outer->goroutine_pc ? outer->go_stack
                                                        : state->stacks[state->stacks[1].size != 0];
}

void stack_mixer_build(struct stack_mixer *mixer, pid_t pid, struct address_space *space,
                       struct python_process *python, const struct user_state *state,
                       mixed_frame_vec *frames)
{
    const struct registers *registers = &state->registers;
    struct unwinding unwinding = {.mixer = mixer,
                                  .pid = pid,
                                  .space = space,
                                  .python = python,
                                  .input = {.arch = arch_of(HOST_MACHINE),
                                            .registers = *registers,
                                            .stacks = {state->stacks[0], state->stacks[1]},
                                            .outer = &mixer->outer,
                                            .is_32_bit = is_32_bit(space, registers),
                                            .find_code = address_space_find_code,
                                            .context = space,
                                            .follows_frame_pointers = !python,
                                            .is_trampoline = python ? is_trampoline : NULL,
                                            .trampoline_context = python,
                                            .read_jit_code = python ? NULL : read_jit_code,
                                            .jit_context = &unwinding}};
    load_outer(&mixer->outer, state, &unwinding.input);
    bool is_foreign = unwinding.input.is_32_bit && !unwinding.input.arch->narrow;
    bool can_unwind = registers_have(registers, REGISTER_SP) && !is_foreign;
    mixer->foreign_stacks += is_foreign;
    mixer->native.count = 0;
    bool reached_root = can_unwind && unwind_to_root(&unwinding, &unwinding.input, &mixer->native);
    if (!can_unwind && registers_have(registers, REGISTER_PC))
        vec_push(&mixer->native, (struct native_frame){.pc = registers->values[REGISTER_PC]});

    if (python && state->has_python && can_unwind) {
        struct python_native_stack native = {.frames = mixer->native.items,
                                             .count = mixer->native.count,
                                             .reached_root = reached_root,
                                             .copy = stack_of_evaluators(state, &mixer->outer),
                                             .unwind_from = unwind_from,
                                             .context = &unwinding,
                                             .frame_pointer = registers->values[REGISTER_FP]};
        python_merge(python, &mixer->codes, state->python, &native, frames);
    } else {
        vec_for_each (frame, &mixer->native) {
            vec_push(frames, (struct mixed_frame){.kind = MIXED_NATIVE,
                                                  .is_return_address = frame->is_return_address,
                                                  .pc = frame->pc});
            if (frame->lacks_caller)
                vec_push(frames, (struct mixed_frame){.kind = MIXED_GAP});
        }
        if (!reached_root)
            vec_push(frames, (struct mixed_frame){.kind = MIXED_TRUNCATED});
    }
    const struct mixed_frame *root = python && frames->count ? vec_last(frames) : NULL;
    if (root && root->kind == MIXED_NATIVE &&
        starts_greenlet(space, root->pc - root->is_return_address))
        vec_push(frames, (struct mixed_frame){.kind = MIXED_GREENLET});
}

const char *mixed_stack_script(const struct python_codes *codes, const mixed_frame_vec *frames)
{
    size_t depth = frames->count;
    while (depth && frames->items[depth - 1].kind == MIXED_NATIVE)
        depth--;
    const struct mixed_frame *root = depth ? &frames->items[depth - 1] : NULL;
    if (!root || root->kind != MIXED_PYTHON || root->place.function >= codes->functions.count)
        return NULL;
    const struct python_function *function = &codes->functions.items[root->place.function];
    bool is_body = text_equals(string_text(&codes->strings, function->name), "<module>");
    return is_body ? string_text(&codes->strings, function->file) : NULL;
}
