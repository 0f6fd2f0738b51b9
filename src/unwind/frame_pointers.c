/*
 * Follows frame pointers where rules end. In a function that keeps none, the register may point at
 * the link of some outer frame, and the frames between would vanish. So each link has to be shown
 * to be the frame's own, or else the stack gets a gap.
 */
#include "arch/code_walk.h"
#include "object/go/go_table.h"
#include "unwind/walk.h"

enum { LARGEST_SEARCH = 64 << 10 };

uint64_t direct_callee(struct walk *walk, uint64_t return_address)
{
    unsigned length = walk->input->arch->direct_call_length;
    const struct loaded_code *code = walk_find_code(walk, return_address - 1);
    if (!code || !code->file)
        return 0;
    uint64_t at = return_address - code->bias - length;
    struct cursor bytes = elf_file_bytes_at(code->file, at);
    struct instruction call;
    bool is_direct = walk->input->arch->decode(bytes.next, cursor_left(&bytes), at, &call) &&
                     call.flow == FLOW_CALL && !call.indirect && call.length == length;
    return is_direct ? call.target + code->bias : 0;
}

uint64_t place_by_link(const struct walk *walk, struct position *caller)
{
    struct machine *machine = &caller->machine;
    int64_t height;
    if (rule_find_link(walk->cache, machine->arch, &caller->rule, &height) &&
        registers_have(&machine->registers, machine->arch->fp) &&
        MACHINE_REGISTER(machine, fp) - height - MACHINE_REGISTER(machine, sp) <= INT32_MAX)
        MACHINE_REGISTER(machine, sp) = MACHINE_REGISTER(machine, fp) - height;
    return MACHINE_REGISTER(machine, sp);
}

bool starts_function_of(struct walk *walk, uint64_t start, uint64_t pc)
{
    const struct loaded_code *code = walk_find_code(walk, pc);
    struct go_function go;
    struct frame_entry entry;
    if (!code || !code->file)
        return false;
    if (go_function_at(frame_table_go(code->frames), pc - code->bias, &go))
        return go.start + code->bias == start;
    return frame_table_find(code->frames, pc - code->bias, &entry) &&
           entry.start + code->bias == start;
}

bool follow_link(struct walk *walk, const struct position *callee, struct position *caller,
                 uint64_t *cfa)
{
    const struct arch *arch = callee->machine.arch;
    int word = (int)arch->word_size;
    struct position linked = *callee;
    linked.rule = (struct rule){.kind = RULE_COMPACT,
                                .go_role = callee->rule.go_role,
                                .cfa_register = arch->fp,
                                .cfa_offset = 2 * word,
                                .return_offset = (int16_t)-word,
                                .saved_count = 1,
                                .saved = {{.number = arch->fp, .words_from_cfa = -2}}};
    linked.machine.registers.known &= ~arch->kept_by_calls | REGISTER_BIT(arch->fp) |
                                      REGISTER_BIT(arch->sp) | REGISTER_BIT(arch->pc);
    if (MACHINE_REGISTER(&linked.machine, fp) % word ||
        walk_step_by_rule(walk, &linked, caller, cfa) != STEP_TAKEN)
        return false;
    if (!arch->call_size)
        *cfa = place_by_link(walk, caller);
    return true;
}

/*
 * Whether a word of the stack may be the address that the code at `pc` returns to. Stacks hold many
 * stale ones. If the link's function starts at `entry`, any other that holds `pc` starts later.
 */
static bool may_return_to(struct walk *walk, uint64_t word, uint64_t entry, uint64_t pc)
{
    const struct loaded_code *code = walk_find_code(walk, word - 1);
    if (!code || !code->file)
        return code;
    if (rule_cache_get(walk->cache, walk->input->arch, code, word, FOR_RETURN_ADDRESS)->kind ==
        RULE_NO_CALLER)
        return false;
    uint64_t target = entry ? direct_callee(walk, word) : 0;
    return !target || (target > entry && target <= pc);
}

/* A frame between this one and the link would have left a return address there. */
static bool is_next_link(struct walk *walk, const struct position *callee, uint64_t entry)
{
    struct machine machine = callee->machine;
    uint64_t sp = MACHINE_REGISTER(&machine, sp);
    uint64_t link = MACHINE_REGISTER(&machine, fp);
    uint64_t pc = MACHINE_REGISTER(&machine, pc);
    /* A leaf may have left its own in the link register. */
    if (link - sp > LARGEST_SEARCH || (!machine.arch->call_size && !callee->is_return_address))
        return false;
    for (uint64_t at = sp, word; at < link; at += machine.arch->word_size)
        if (!machine_read_word(&machine, at, &word) ||
            may_return_to(walk, walk_without_signature(walk, word), entry, pc))
            return false;
    return true;
}

/* Between its push of the frame pointer and its next instruction, a leaf has the link at SP. */
static bool leave_prologue(struct walk *walk, const struct position *callee,
                           struct position *caller, uint64_t *cfa)
{
    struct position started = *callee;
    struct machine *machine = &started.machine;
    uint64_t top;
    if (callee->is_return_address ||
        !machine_read_word(machine, MACHINE_REGISTER(machine, sp), &top) ||
        top != MACHINE_REGISTER(machine, fp))
        return false;
    MACHINE_REGISTER(machine, fp) = MACHINE_REGISTER(machine, sp);
    return follow_link(walk, &started, caller, cfa);
}

static bool return_by_link_register(struct walk *walk, const struct position *callee,
                                    struct position *caller, uint64_t *cfa)
{
    const struct registers *registers = &callee->machine.registers;
    const struct arch *arch = callee->machine.arch;
    if (!registers_have(registers, arch->return_column))
        return false;
    *caller = (struct position){.machine = callee->machine, .is_return_address = true};
    caller->machine.registers.known &= arch->kept_by_calls;
    MACHINE_REGISTER(&caller->machine, pc) =
        walk_without_signature(walk, registers->values[arch->return_column]);
    walk_find_rule(walk, caller, 0);
    *cfa = place_by_link(walk, caller);
    return caller->rule.kind != RULE_NO_CALLER;
}

/* At the start and the end of JIT code, the link is the caller's, and so would skip it. */
static bool leave_frame_edge(struct walk *walk, const struct position *callee,
                             struct position *caller, uint64_t *cfa)
{
    const struct unwind_input *input = walk->input;
    const struct arch *arch = input->arch;
    if (callee->is_return_address || !input->read_jit_code || !arch->find_frame_edge)
        return false;
    uint64_t pc = MACHINE_REGISTER(&callee->machine, pc);
    const struct loaded_code *code = walk_find_code(walk, pc);
    bool fp_is_sp =
        MACHINE_REGISTER(&callee->machine, fp) == MACHINE_REGISTER(&callee->machine, sp);
    struct frame_edge edge;
    if ((code && code->file) ||
        !arch->find_frame_edge(input->read_jit_code(input->jit_context, pc), fp_is_sp, &edge))
        return false;
    if (!arch->call_size)
        return return_by_link_register(walk, callee, caller, cfa);
    int word = (int)arch->word_size;
    struct position unlinked = *callee;
    unlinked.rule = (struct rule){.kind = RULE_COMPACT,
                                  .cfa_register = arch->sp,
                                  .cfa_offset = (int)edge.return_height + word,
                                  .return_offset = (int16_t)-word,
                                  .saved_count = edge.has_saved_fp,
                                  .saved = {{.number = arch->fp, .words_from_cfa = -2}}};
    unlinked.machine.registers.known &= ~arch->kept_by_calls | REGISTER_BIT(arch->fp) |
                                        REGISTER_BIT(arch->sp) | REGISTER_BIT(arch->pc);
    return walk_step_by_rule(walk, &unlinked, caller, cfa) == STEP_TAKEN;
}

uint64_t unwind_skipped_caller(struct rule_cache *cache, const struct unwind_input *input)
{
    enum { LONGEST_PROLOGUE = 32 };
    const struct arch *arch = input->arch;
    struct walk walk = {.cache = cache, .input = input};
    uint64_t pc = input->registers.values[arch->pc];
    const struct loaded_code *code = walk_find_code(&walk, pc);
    if (arch->call_size || !registers_have(&input->registers, arch->return_column) || !code ||
        !code->file)
        return 0;
    const struct rule *rule = rule_cache_get(cache, arch, code, pc, 0);
    const struct recovery *link =
        rule->kind == RULE_ROW ? &cache->rows.items[rule->row].registers[arch->pc] : NULL;
    struct frame_edge edge;
    bool is_skipped =
        (link && link->kind == RECOVER_IS_REGISTER && link->base == arch->return_column) ||
        code_find_frame_edge(arch, code->file, pc - code->bias, LONGEST_PROLOGUE, &edge);
    return is_skipped ? walk_without_signature(&walk, input->registers.values[arch->return_column])
                      : 0;
}

/* Go's frames all have a link, and so has a function that realigns its stack. */
static bool is_known_to_link(const struct walk *walk, const struct position *position)
{
    const struct rule *rule = &position->rule;
    if (rule->kind != RULE_ROW || rule->has_link)
        return rule->has_link;
    const struct frame_row *row = &walk->cache->rows.items[rule->row];
    return !row->is_signal_frame &&
           row->registers[position->machine.arch->fp].kind == RECOVER_AT_EXPRESSION;
}

/*
 * A function that realigns its stack, as a 32-bit main does, has a copy of the return address in
 * its link. The caller's frame starts above the original.
 */
static void pass_alignment(const struct position *callee, struct position *caller)
{
    enum { LARGEST_ALIGNMENT = 64 };
    struct machine machine = caller->machine;
    uint64_t sp = MACHINE_REGISTER(&machine, sp);
    uint64_t pc = MACHINE_REGISTER(&machine, pc);
    if (caller->rule.kind != RULE_COMPACT || caller->rule.cfa_register != machine.arch->sp ||
        pc == MACHINE_REGISTER(&callee->machine, pc) || callee->rule.has_link)
        return;
    uint64_t end = sp + MIN(LARGEST_ALIGNMENT, caller->rule.cfa_offset - machine.arch->call_size);
    for (uint64_t at = sp, word; at < end && machine_read_word(&machine, at, &word);
         at += machine.arch->word_size)
        if (word == pc)
            MACHINE_REGISTER(&caller->machine, sp) = at + machine.arch->word_size;
}

/* The kernel's chain ends in the C library's caller of main or of a thread's function. */
static bool starts_thread(struct walk *walk, const struct position *position)
{
    const struct outer_memory *outer = walk->input->outer;
    if (!outer || !outer->links.count || !position->is_return_address)
        return false;
    struct position asked = *position;
    walk_find_rule(walk, &asked, AT_END_OF_CHAIN);
    return asked.rule.kind == RULE_ROOT;
}

void cut_where_chain_loops(struct walk *walk, native_frame_vec *frames, size_t first)
{
    for (size_t at = first + 1; at < frames->count; at++) {
        uint64_t pc = frames->items[at].pc;
        if (pc != frames->items[at - 1].pc)
            continue;
        uint64_t target = direct_callee(walk, pc);
        const struct loaded_code *code = walk_find_code(walk, pc - 1);
        if (target &&
            rule_cache_get(walk->cache, walk->input->arch, code, pc, FOR_RETURN_ADDRESS)
                ->is_described &&
            !starts_function_of(walk, target, pc - 1))
            frames->count = at;
        return;
    }
}

int step_by_frame_pointer(struct walk *walk, const struct position *callee, struct position *caller,
                          int failure, struct native_frame *frame)
{
    const struct rule *rule = &callee->rule;
    bool has_link = is_known_to_link(walk, callee);
    if (failure == UNWIND_STACK_ENDED && rule->is_described && starts_thread(walk, callee))
        return UNWIND_ROOT;
    uint64_t cfa;
    if (leave_frame_edge(walk, callee, caller, &cfa)) {
        frame->cfa = cfa;
        return STEP_TAKEN;
    }
    bool is_at_saved_fp = !rule->is_described && walk->input->follows_frame_pointers &&
                          leave_prologue(walk, callee, caller, &cfa);
    if (!is_at_saved_fp && !follow_link(walk, callee, caller, &cfa))
        return failure;
    uint64_t pc = MACHINE_REGISTER(&callee->machine, pc);
    uint64_t entry = direct_callee(walk, MACHINE_REGISTER(&caller->machine, pc));
    const struct loaded_code *code = walk_find_code(walk, pc - callee->is_return_address);
    bool is_generated = !code || !code->file;
    bool may_be_entry = !is_generated && entry >= code->start && entry <= pc;
    /* A link between two frames of undescribed code shows that such code keeps frame pointers. */
    bool is_in_chain = walk->input->follows_frame_pointers && !rule->is_described &&
                       (callee->keeps_frame_pointer || !caller->rule.is_described);
    if (has_link || is_in_chain || is_next_link(walk, callee, may_be_entry ? entry : 0)) {
        /* Code without frame pointers saves the register too. */
        caller->keeps_frame_pointer = is_in_chain && !is_at_saved_fp;
        pass_alignment(callee, caller);
        frame->cfa = cfa;
        return STEP_TAKEN;
    }
    /*
     * Nothing calls generated code by name, so that link is another function's. A small stub leaves
     * the register alone, but code that makes calls may have put anything in it.
     */
    if (!walk->input->follows_frame_pointers ||
        (is_generated && entry && callee->is_return_address))
        return failure == UNWIND_BAD_FRAME ? UNWIND_NO_RULE : failure;
    caller->keeps_frame_pointer = false;
    frame->lacks_caller = true;
    return STEP_TAKEN;
}
