/* Go's runtime moves between a goroutine's stack and its thread's. This follows it back. */
#include "unwind/go.h"

#include "base/text.h"
#include "unwind/walk.h"

enum go_role go_role_of(const struct go_function *function)
{
    static const struct {
        const char *name;
        enum go_role role;
    } roles[] = {
        {"runtime.asyncPreempt", GO_INTERRUPTS},
        {"runtime.sigpanic", GO_INTERRUPTS},
        {"runtime.sigpanic0", GO_INTERRUPTS},
        {"runtime.goschedImpl", GO_SCHEDULES},
        {"runtime.preemptPark", GO_SCHEDULES},
        {"runtime.cgocallback", GO_CALLS_BACK},
        {"runtime.morestack", GO_GROWS},
        {"runtime.morestack_noctxt", GO_GROWS},
        {"runtime.mcall", GO_LEAVES},
        {"runtime.clone", GO_LEAVES},
        {"runtime.sigtramp", GO_PLAIN}, /* Go's own walk ends here, and this one goes on */
    };
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        if (text_equals(function->name, roles[i].name))
            return roles[i].role;
    if (function->flags & GO_TOP_FRAME)
        return GO_ROOT;
    return function->flags & GO_WRITES_SP ? GO_SWITCHES : GO_PLAIN;
}

struct go_target go_target_of(const struct elf_file *file, uint64_t bias)
{
    const struct arch *arch = file->is_64_bit ? arch_of(file->machine) : NULL;
    if (!arch || !arch->find_go_target)
        return (struct go_target){0};
    struct go_table table = go_table_find(file);
    struct go_function function;
    for (uint32_t index = 0; index < table.count; index++) {
        if (!go_function_number(&table, index, &function) || !(function.flags & GO_WRITES_SP) ||
            !text_equals(function.name, "runtime.systemstack"))
            continue;
        struct go_target target = arch->find_go_target(
            &(struct code_stretch){.file = file, .start = function.start, .end = function.end});
        target.offset_address += target.offset_address ? bias : 0;
        return target;
    }
    return (struct go_target){0};
}

/* Whether `caller` returns from a call of the very function that `callee` is in. */
static bool is_caller_of(struct walk *walk, const struct position *caller,
                         const struct position *callee)
{
    uint64_t target = direct_callee(walk, MACHINE_REGISTER(&caller->machine, pc));
    uint64_t pc = MACHINE_REGISTER(&callee->machine, pc) - callee->is_return_address;
    if (target && callee->rule.go_role != GO_GROWS)
        return starts_function_of(walk, target, pc);
    /* morestack is also entered through another function. */
    const struct loaded_code *code = walk_find_code(walk, pc);
    struct go_function called;
    return target && go_function_at(frame_table_go(code->frames), target - code->bias, &called) &&
           go_role_of(&called) == GO_GROWS;
}

static bool leave_from(struct walk *walk, uint64_t sp, const struct position *callee,
                       struct position *caller, uint64_t *cfa)
{
    struct position moved = *callee;
    MACHINE_REGISTER(&moved.machine, sp) = sp;
    return walk_step_by_rule(walk, &moved, caller, cfa) == STEP_TAKEN &&
           is_caller_of(walk, caller, callee);
}

/* morestack keeps its return address in the goroutine's record, as the stack is about to move. */
static bool resume_goroutine(struct walk *walk, const struct position *callee,
                             struct position *caller)
{
    *caller = (struct position){.machine = callee->machine, .is_return_address = true};
    MACHINE_REGISTER(&caller->machine, pc) = walk->input->outer->goroutine_pc;
    MACHINE_REGISTER(&caller->machine, sp) = walk->goroutine_sp;
    const struct arch *arch = callee->machine.arch;
    /* The function that lacks room has no frame yet, and so has not saved its own. */
    if (!arch->call_size)
        registers_set(&caller->machine.registers, arch->return_column,
                      walk->input->outer->goroutine_link);
    walk_find_rule(walk, caller, 0);
    return is_caller_of(walk, caller, callee);
}

static bool leave_to_goroutine(struct walk *walk, const struct position *callee,
                               struct position *caller)
{
    uint64_t cfa;
    return walk->goroutine_sp && (callee->rule.go_role == GO_GROWS
                                      ? resume_goroutine(walk, callee, caller)
                                      : leave_from(walk, walk->goroutine_sp, callee, caller, &cfa));
}

/*
 * The goroutine's record comes before the frame pointer, unless that shows a call that stayed on
 * one stack. The pointer is stale if the goroutine's stack has moved during a call back from C.
 */
int step_across_go_stacks(struct walk *walk, struct position *callee, struct position *caller,
                          struct native_frame *frame)
{
    enum { LARGEST_FRAME = 256 };
    enum go_role role = callee->rule.go_role;
    uint64_t cfa = 0;
    if (leave_from(walk, frame->sp, callee, caller, &frame->cfa))
        return STEP_TAKEN;
    frame->cfa = frame->sp; /* its caller may be on another stack, so it claims no memory */
    if (role == GO_LEAVES || (role == GO_GROWS && walk->has_left_goroutine))
        return UNWIND_ROOT;
    if (!walk_switch_stacks(walk))
        return UNWIND_BAD_FRAME;
    /* A call into C that stays on one stack has the old SP where only the code tells. */
    struct position analysed = *callee;
    walk_find_rule(walk, &analysed, BY_ANALYSIS);
    if (role == GO_SWITCHES && leave_from(walk, frame->sp, &analysed, caller, &cfa))
        return STEP_TAKEN;
    bool is_near = MACHINE_REGISTER(&callee->machine, fp) - frame->sp < LARGEST_FRAME;
    if (is_near && follow_link(walk, callee, caller, &cfa) && is_caller_of(walk, caller, callee))
        return STEP_TAKEN;
    if (role == GO_CALLS_BACK) {
        walk->goroutine_sp = frame->sp + callee->rule.cfa_offset;
    } else if (leave_to_goroutine(walk, callee, caller)) {
        walk->goroutine_sp = 0;
        return STEP_TAKEN;
    }
    /* The function's own rule is surer than its caller's, which may keep no frame pointer. */
    int64_t height;
    if (!callee->machine.arch->call_size &&
        rule_find_link(walk->cache, callee->machine.arch, &callee->rule, &height) &&
        leave_from(walk, MACHINE_REGISTER(&callee->machine, fp) - height, callee, caller, &cfa))
        return STEP_TAKEN;
    struct position anywhere = *callee;
    MACHINE_REGISTER(&anywhere.machine, sp) = 0;
    if (!follow_link(walk, &anywhere, caller, &cfa))
        return UNWIND_STACK_ENDED;
    /* Before Go 1.21 most of these functions have no link, and this one is their caller's. */
    frame->lacks_caller = !is_caller_of(walk, caller, callee);
    return STEP_TAKEN;
}
