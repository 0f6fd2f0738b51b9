/* /proc shows a sleeping thread's SP and pc, but neither its frame pointer nor its link register.
 */
#include "arch/code_walk.h"
#include "unwind/walk.h"

enum { WORD = 8 };

/* The function that holds `pc`, by its addresses in the process. */
static bool find_function(struct walk *walk, uint64_t pc, struct code_stretch *function,
                          uint64_t *bias)
{
    const struct loaded_code *code = walk_find_code(walk, pc);
    struct frame_entry entry;
    if (!code || !code->file || !frame_table_find(code->frames, pc - code->bias, &entry))
        return false;
    *function = (struct code_stretch){.file = code->file, .start = entry.start, .end = entry.end};
    *bias = code->bias;
    return true;
}

/* What the call that would return to the word at `slot` has called by name, or 0. */
static uint64_t callee_at(struct walk *walk, const struct machine *machine, uint64_t slot)
{
    uint64_t word;
    return stack_copy_read(machine->stacks, slot, &word, WORD)
               ? direct_callee(walk, walk_without_signature(walk, word))
               : 0;
}

/*
 * The code tells the size of most frames. One that varies, as with alloca, ends where a call of
 * this very function returns. An earlier call may have left its mark too, so two such places tell
 * nothing.
 */
static void find_frame_pointer(struct walk *walk, struct position *position)
{
    enum { LARGEST_SEARCH = 64 << 10 };
    struct machine *machine = &position->machine;
    struct code_stretch function;
    uint64_t bias, found = 0, sp = MACHINE_REGISTER(machine, sp);
    walk_find_rule(walk, position, WITHOUT_FRAME_POINTER);
    if (position->rule.cfa_register != machine->arch->fp ||
        !find_function(walk, MACHINE_REGISTER(machine, pc) - position->is_return_address, &function,
                       &bias))
        return;
    for (uint64_t fp = ROUND_UP(sp, 2 * WORD); fp - sp < LARGEST_SEARCH; fp += 2 * WORD) {
        if (callee_at(walk, machine, fp + WORD) != function.start + bias)
            continue;
        if (found)
            return;
        found = fp;
    }
    if (found)
        registers_set(&machine->registers, machine->arch->fp, found);
}

/* The only place at which `caller` calls `leaf` with its own return address `height` above SP. */
static uint64_t find_call(struct walk *walk, uint64_t caller, uint64_t leaf, int64_t height)
{
    struct code_stretch function;
    uint64_t bias, found = 0;
    if (!find_function(walk, caller, &function, &bias))
        return 0;
    struct code_walk code = code_walk_over(function.file, function.start, function.end);
    while (code_walk_step(&code)) {
        if (code.instruction.flow != FLOW_CALL || code.instruction.target + bias != leaf)
            continue;
        const struct rule *rule =
            rule_cache_get(walk->cache, code.arch, walk_find_code(walk, caller), code.next + bias,
                           FOR_RETURN_ADDRESS | WITHOUT_FRAME_POINTER);
        if (found || rule->kind != RULE_COMPACT || rule->cfa_register != code.arch->sp ||
            rule->cfa_offset + rule->return_offset != height)
            return 0;
        found = code.next + bias;
    }
    return found;
}

/* The caller of a leaf has saved its own return address, and the call before that names it. */
static void find_link_register(struct walk *walk, struct position *position,
                               const struct frame_row *row)
{
    enum { LARGEST_FRAME = 1024 };
    struct machine *machine = &position->machine;
    struct code_stretch leaf;
    uint64_t bias, sp = MACHINE_REGISTER(machine, sp) + row->cfa.offset;
    if (!find_function(walk, MACHINE_REGISTER(machine, pc), &leaf, &bias))
        return;
    for (int64_t height = 0; height < LARGEST_FRAME; height += WORD) {
        uint64_t caller = callee_at(walk, machine, sp + height);
        uint64_t link = caller ? find_call(walk, caller, leaf.start + bias, height) : 0;
        if (link) {
            registers_set(&machine->registers, machine->arch->return_column, link);
            break;
        }
    }
}

void find_missing_registers(struct walk *walk, struct position *position)
{
    const struct arch *arch = position->machine.arch;
    const struct registers *registers = &position->machine.registers;
    const struct rule *rule = &position->rule;
    if (rule->kind == RULE_COMPACT && rule->cfa_register == arch->fp &&
        !registers_have(registers, arch->fp))
        find_frame_pointer(walk, position);
    if (rule->kind != RULE_ROW || position->is_return_address ||
        registers_have(registers, arch->return_column))
        return;
    const struct frame_row *row = &walk->cache->rows.items[rule->row];
    if (row->registers[arch->pc].kind != RECOVER_IS_REGISTER ||
        row->cfa.kind != RECOVER_IS_REGISTER || row->cfa.base != arch->sp)
        return;
    find_link_register(walk, position, row);
    walk_find_rule(walk, position, 0); /* the search may have emptied the cache */
}
