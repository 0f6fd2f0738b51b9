#include "unwind/unwind.h"

#include "base/limits.h"
#include "unwind/go.h"
#include "unwind/walk.h"

enum { SWITCH_LIMIT = 256, WORD = 8 };

static ALWAYS_INLINE const struct loaded_code *find_code(struct walk *walk, uint64_t address)
{
    for (struct loaded_code *code = walk->recent; code < walk->recent + RECENT_CODE_COUNT; code++)
        if (address - code->start < code->end - code->start)
            return code;
    struct loaded_code found;
    if (!walk->input->find_code(walk->input->context, address, &found))
        return NULL;
    const struct arch *arch = walk->input->arch;
    if (found.file && (found.file->machine != arch->machine ||
                       found.file->is_64_bit != (arch->word_size == WORD)))
        found.file = NULL;
    struct loaded_code *slot = &walk->recent[walk->lookups++ % RECENT_CODE_COUNT];
    *slot = found;
    return slot;
}

/* How many bits a signature takes depends on the kernel, which a recording does not say. */
static ALWAYS_INLINE uint64_t without_signature(struct walk *walk, uint64_t address)
{
    const uint8_t *widths = walk->input->arch->address_widths;
    for (const uint8_t *width = widths; width && *width; width++)
        if (find_code(walk, (address & (REGISTER_BIT(*width) - 1)) - 1))
            return address & (REGISTER_BIT(*width) - 1);
    return widths ? address & (REGISTER_BIT(*widths) - 1) : address;
}

const struct loaded_code *walk_find_code(struct walk *walk, uint64_t address)
{
    return find_code(walk, address);
}

uint64_t walk_without_signature(struct walk *walk, uint64_t address)
{
    return without_signature(walk, address);
}

bool walk_switch_stacks(struct walk *walk)
{
    return ++walk->switches <= SWITCH_LIMIT;
}

void walk_find_rule(struct walk *walk, struct position *position, unsigned use)
{
    uint64_t pc = MACHINE_REGISTER(&position->machine, pc);
    const struct loaded_code *code = find_code(walk, pc - position->is_return_address);
    use |= position->is_return_address ? FOR_RETURN_ADDRESS : 0;
    if (LIKELY(code && code->file))
        position->rule = *rule_cache_get(walk->cache, walk->input->arch, code, pc, use);
    else
        position->rule = (struct rule){
            .kind = code || !position->is_return_address ? RULE_NONE : RULE_NO_CALLER};
}

static int failure_of(const struct machine *machine)
{
    return machine->missed_memory ? UNWIND_STACK_ENDED : UNWIND_NO_RULE;
}

/*
 * Compilers do not describe the pops of an epilogue, so a slot below the stack pointer, which the
 * copy may lack, belongs to a register that has its value back.
 */
static ALWAYS_INLINE void restore_from(struct machine *callee, uint64_t slot,
                                       struct registers *caller, unsigned number)
{
    uint64_t value;
    if (LIKELY(machine_read_word(callee, slot, &value)))
        registers_set(caller, number, value);
    else if (slot >= MACHINE_REGISTER(callee, sp))
        caller->known &= ~REGISTER_BIT(number);
}

/* All but the return address. `caller` may be the callee's own registers. */
static ALWAYS_INLINE void leave_compact(const struct rule *rule, struct machine *callee,
                                        struct registers *caller, uint64_t cfa)
{
    caller->known &= callee->arch->kept_by_calls;
    for (size_t i = 0, count = rule->saved_count; i < count; i++)
        restore_from(callee, cfa + rule->saved[i].words_from_cfa * (int64_t)callee->arch->word_size,
                     caller, rule->saved[i].number);
    caller->values[callee->arch->sp] = cfa;
}

/* A frame pointer may lead down to another stack, but never back to where the walk has been. */
static bool is_on_new_stack(struct walk *walk, const struct rule *rule, struct machine *callee,
                            uint64_t cfa)
{
    const struct stack_copy *first = callee->stacks;
    if (rule->cfa_register != callee->arch->fp || cfa >= walk->lowest_sp ||
        cfa - first->address <= first->size)
        return false;
    walk->lowest_sp = cfa;
    return walk_switch_stacks(walk);
}

static int apply_compact(struct walk *walk, const struct rule *rule, struct machine *callee,
                         struct registers *caller, uint64_t *cfa)
{
    if (!registers_have(&callee->registers, rule->cfa_register))
        return failure_of(callee);
    *cfa = callee->registers.values[rule->cfa_register] + rule->cfa_offset;
    if (*cfa <= MACHINE_REGISTER(callee, sp) && !is_on_new_stack(walk, rule, callee, *cfa))
        return UNWIND_BAD_FRAME;
    if (!machine_read_word(callee, *cfa + rule->return_offset, &caller->values[callee->arch->pc]))
        return UNWIND_STACK_ENDED;
    leave_compact(rule, callee, caller, *cfa);
    return STEP_TAKEN;
}

/* The value that `how` describes, or its address. `cfa` is NULL for the CFA itself. */
static bool locate(struct machine *callee, const struct recovery *how, const uint64_t *cfa,
                   uint64_t *result)
{
    switch (how->kind) {
    case RECOVER_AT_CFA:
    case RECOVER_IS_CFA:
        *result = (cfa ? *cfa : 0) + how->offset;
        return cfa;
    case RECOVER_AT_REGISTER:
    case RECOVER_IS_REGISTER:
        if (!registers_have(&callee->registers, how->base))
            return false;
        *result = callee->registers.values[how->base] + how->offset;
        return true;
    case RECOVER_AT_EXPRESSION:
    case RECOVER_IS_EXPRESSION:
        return machine_evaluate(callee, cursor_over(how->expression, how->expression_size, false),
                                cfa, result);
    default:
        return false;
    }
}

static bool is_in_memory(const struct recovery *how)
{
    return how->kind == RECOVER_AT_CFA || how->kind == RECOVER_AT_REGISTER ||
           how->kind == RECOVER_AT_EXPRESSION;
}

static int apply_row(const struct frame_row *row, struct machine *callee, struct registers *caller,
                     uint64_t *cfa)
{
    const struct arch *arch = callee->arch;
    uint64_t found;
    if (!locate(callee, &row->cfa, NULL, &found) ||
        (is_in_memory(&row->cfa) && !machine_read_word(callee, found, &found)))
        return failure_of(callee);
    *cfa = found + row->cfa_addend;
    caller->values[arch->sp] = *cfa;
    caller->known &= arch->kept_by_calls & ~REGISTER_BIT(arch->pc);
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        const struct recovery *how = &row->registers[number];
        if (how->kind == RECOVER_UNCHANGED)
            continue;
        if (!locate(callee, how, cfa, &found))
            caller->known &= ~REGISTER_BIT(number);
        else if (is_in_memory(how))
            restore_from(callee, found, caller, number);
        else
            registers_set(caller, number, found);
    }
    if (!registers_have(caller, arch->pc) || !registers_have(caller, arch->sp))
        return failure_of(callee);
    /* Code that keeps its return address in a register, as vfork does, may have no frame. */
    uint64_t least = MACHINE_REGISTER(callee, sp) + is_in_memory(&row->registers[arch->pc]);
    return row->is_signal_frame || caller->values[arch->sp] >= least ? STEP_TAKEN
                                                                     : UNWIND_BAD_FRAME;
}

static struct native_frame frame_at(const struct position *position, uint64_t cfa)
{
    return (struct native_frame){.pc = MACHINE_REGISTER(&position->machine, pc),
                                 .sp = MACHINE_REGISTER(&position->machine, sp),
                                 .cfa = cfa,
                                 .is_return_address =
                                     position->is_return_address && !position->rule.is_not_called};
}

/*
 * Moves on to the caller if `position` is in a trampoline, whose memory need not be known yet. It
 * takes at most one word of the stack, in which it may save the frame pointer.
 */
static bool pass_trampoline(struct walk *walk, const struct native_frame *callee,
                            struct position *position)
{
    const struct unwind_input *input = walk->input;
    struct machine *machine = &position->machine;
    const struct loaded_code *code = find_code(walk, MACHINE_REGISTER(machine, pc));
    if (!input->is_trampoline || (code && code->file))
        return false;
    uint64_t sp = MACHINE_REGISTER(machine, sp);
    struct rule rule = {.cfa_register = machine->arch->sp,
                        .cfa_offset = sp % (2UL * WORD) ? WORD : 2 * WORD,
                        .return_offset = -WORD,
                        .saved_count = MACHINE_REGISTER(machine, fp) == sp,
                        .saved = {{.number = machine->arch->fp, .words_from_cfa = -2}}};
    struct position caller = {.machine = *machine, .is_return_address = true};
    uint64_t cfa;
    if (apply_compact(walk, &rule, machine, &caller.machine.registers, &cfa) != STEP_TAKEN ||
        !input->is_trampoline(input->trampoline_context, callee,
                              MACHINE_REGISTER(&caller.machine, pc)))
        return false;
    walk_find_rule(walk, &caller, 0);
    if (caller.rule.kind == RULE_NO_CALLER)
        return false;
    *position = caller;
    return true;
}

int walk_step_by_rule(struct walk *walk, struct position *callee, struct position *caller,
                      uint64_t *cfa)
{
    struct registers *registers = &caller->machine.registers;
    *registers = callee->machine.registers;
    caller->machine.missed_memory = false;
    caller->is_return_address = callee->rule.go_role != GO_INTERRUPTS;
    caller->keeps_frame_pointer = callee->keeps_frame_pointer && !callee->rule.is_described;
    int outcome;
    if (LIKELY(callee->rule.kind == RULE_COMPACT)) {
        outcome = apply_compact(walk, &callee->rule, &callee->machine, registers, cfa);
    } else if (callee->rule.kind == RULE_ROW) {
        const struct frame_row *row = &walk->cache->rows.items[callee->rule.row];
        outcome = apply_row(row, &callee->machine, registers, cfa);
        if (row->is_signal_frame) {
            caller->is_return_address = false;
            /* What was interrupted may be on another stack, so this frame claims no memory. */
            *cfa = MACHINE_REGISTER(&callee->machine, sp);
            if (!walk_switch_stacks(walk))
                return UNWIND_BAD_FRAME;
        }
    } else {
        return callee->rule.kind == RULE_NONE ? UNWIND_NO_RULE : UNWIND_BAD_FRAME;
    }
    if (outcome != STEP_TAKEN)
        return outcome;
    if (caller->is_return_address)
        MACHINE_REGISTER(&caller->machine, pc) =
            without_signature(walk, MACHINE_REGISTER(&caller->machine, pc));
    walk_find_rule(walk, caller, 0);
    if (caller->rule.kind == RULE_NONE || caller->rule.kind == RULE_NO_CALLER) {
        struct native_frame called = frame_at(callee, *cfa);
        pass_trampoline(walk, caller->is_return_address ? &called : NULL, caller);
    }
    return caller->rule.kind == RULE_NO_CALLER ? UNWIND_BAD_FRAME : STEP_TAKEN;
}

static bool is_root(const struct position *position)
{
    const struct registers *registers = &position->machine.registers;
    unsigned result = position->machine.arch->result;
    return position->rule.kind == RULE_ROOT ||
           (position->rule.follows_clone && registers_have(registers, result) &&
            !registers->values[result]);
}

/* Where calls push nothing, _start clears both registers, and may then jump instead of calling. */
static bool is_empty_link(const struct machine *machine)
{
    return !machine->arch->call_size && registers_have(&machine->registers, machine->arch->fp) &&
           !MACHINE_REGISTER(machine, fp) && !MACHINE_REGISTER(machine, pc);
}

static int step(struct walk *walk, struct position *callee, struct position *caller,
                struct native_frame *frame)
{
    if (UNLIKELY(is_root(callee)))
        return UNWIND_ROOT;
    walk->has_left_goroutine |= callee->rule.go_role == GO_SCHEDULES;
    if (UNLIKELY(callee->rule.go_role >= GO_SWITCHES))
        return step_across_go_stacks(walk, callee, caller, frame);
    uint64_t *cfa = &frame->cfa;
    if (callee->rule.is_described)
        find_missing_registers(walk, callee);
    int outcome = walk_step_by_rule(walk, callee, caller, cfa);
    if (LIKELY(outcome == STEP_TAKEN))
        return outcome;
    if (outcome == UNWIND_BAD_FRAME && callee->is_return_address && is_empty_link(&caller->machine))
        return UNWIND_ROOT;
    bool lacks_link =
        outcome == UNWIND_NO_RULE && !callee->machine.arch->call_size && callee->is_return_address;
    if ((outcome == UNWIND_BAD_FRAME || lacks_link) && callee->rule.is_described) {
        /* Some assembly declares call frame information and then leaves out its pushes. */
        bool returns_to_zero = !lacks_link && !MACHINE_REGISTER(&caller->machine, pc);
        bool has_frame = callee->rule.kind != RULE_COMPACT ||
                         callee->rule.cfa_offset != callee->machine.arch->call_size;
        if (returns_to_zero && has_frame && callee->is_return_address)
            return UNWIND_ROOT;
        struct position analysed = *callee;
        walk_find_rule(walk, &analysed, BY_ANALYSIS);
        if (walk_step_by_rule(walk, &analysed, caller, cfa) == STEP_TAKEN)
            return STEP_TAKEN;
    }
    if (outcome != UNWIND_STACK_ENDED)
        *cfa = 0;
    return step_by_frame_pointer(walk, callee, caller, outcome, frame);
}

/* Each return address is found through the one before, so cache misses would come one by one. */
static void prefetch_stack(struct walk *walk, uint64_t sp)
{
    enum { LINE = 64, AHEAD = 16 * LINE };
    const struct stack_copy *stack = walk->input->stacks;
    uint64_t offset = sp - stack->address;
    if (offset >= stack->size)
        return;
    size_t end = MIN(offset + AHEAD, stack->size);
    for (walk->prefetched = MAX(walk->prefetched, offset); walk->prefetched < end;
         walk->prefetched += LINE)
        __builtin_prefetch((const char *)stack->bytes + walk->prefetched);
}

/*
 * Nearly every frame has a compact rule and a sound caller. This passes those without the copies
 * that let `step` try again, and stops at the first other.
 */
static void pass_plain_frames(struct walk *walk, struct position *position,
                              native_frame_vec *frames, size_t most)
{
    struct machine *machine = &position->machine;
    struct registers *registers = &machine->registers;
    struct rule *rule = &position->rule;
    if (machine->arch->word_size != WORD)
        return;
    while (LIKELY(rule->kind == RULE_COMPACT) && !rule->follows_clone && !rule->go_role &&
           frames->count < most && registers_have(registers, rule->cfa_register)) {
        uint64_t sp = MACHINE_REGISTER(machine, sp);
        uint64_t cfa = registers->values[rule->cfa_register] + rule->cfa_offset;
        uint64_t pc;
        prefetch_stack(walk, sp);
        if (cfa <= sp || !stack_copy_read(machine->stacks, cfa + rule->return_offset, &pc, WORD))
            return;
        pc = without_signature(walk, pc);
        const struct loaded_code *code = find_code(walk, pc - 1);
        const struct rule *next =
            code && code->file
                ? rule_cache_get(walk->cache, walk->input->arch, code, pc, FOR_RETURN_ADDRESS)
                : NULL;
        if (!next || next->kind == RULE_NO_CALLER)
            return;
        vec_push(frames, frame_at(position, cfa));
        leave_compact(rule, machine, registers, cfa);
        MACHINE_REGISTER(machine, pc) = pc;
        machine->missed_memory = false;
        position->is_return_address = true;
        position->keeps_frame_pointer &= !rule->is_described;
        *rule = *next;
    }
}

static struct unwind_input narrowed(const struct unwind_input *wide)
{
    struct unwind_input input = *wide;
    input.arch = wide->arch->narrow;
    input.registers.known = 0;
    input.is_trampoline = NULL;
    for (unsigned number = 0; number <= input.arch->pc; number++) {
        unsigned place = input.arch->wide_registers[number];
        if (registers_have(&wide->registers, place))
            registers_set(&input.registers, number, (uint32_t)wide->registers.values[place]);
    }
    return input;
}

enum unwind_end unwind(struct rule_cache *cache, const struct unwind_input *input,
                       native_frame_vec *frames)
{
    struct unwind_input narrow;
    if (input->is_32_bit && input->arch->narrow) {
        narrow = narrowed(input);
        input = &narrow;
    }
    const struct outer_memory *outer = input->outer;
    struct walk walk = {.cache = cache,
                        .input = input,
                        .lowest_sp = input->registers.values[input->arch->sp],
                        .goroutine_sp = outer && outer->goroutine_pc ? outer->go_stack.address : 0};
    struct position positions[2] = {{.machine = {.arch = input->arch,
                                                 .registers = input->registers,
                                                 .stacks = {input->stacks[0], input->stacks[1]},
                                                 .outer = outer},
                                     .is_return_address = input->pc_is_return_address}};
    positions[1] = positions[0];
    walk_find_rule(&walk, &positions[0], 0);
    if (input->pc_is_return_address && !input->arch->call_size)
        place_by_link(&walk, &positions[0]);
    size_t most = frames->count + LIMIT_STACK_DEPTH;
    struct native_frame leaf = frame_at(&positions[0], 0);
    if (positions[0].rule.kind == RULE_NONE && pass_trampoline(&walk, NULL, &positions[0])) {
        leaf.cfa = MACHINE_REGISTER(&positions[0].machine, sp);
        vec_push(frames, leaf);
    }
    for (unsigned turn = 0; frames->count < most; turn++) {
        struct position *callee = &positions[turn % 2];
        pass_plain_frames(&walk, callee, frames, most - 1);
        struct native_frame frame = frame_at(callee, 0);
        prefetch_stack(&walk, frame.sp);
        int outcome = step(&walk, callee, &positions[(turn + 1) % 2], &frame);
        vec_push(frames, frame);
        if (outcome == UNWIND_STACK_ENDED && outer && outer->is_kernels_chain)
            cut_where_chain_loops(&walk, frames, most - LIMIT_STACK_DEPTH);
        if (outcome != STEP_TAKEN)
            return outcome;
    }
    return UNWIND_STACK_ENDED;
}
