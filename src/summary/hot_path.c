/*
 * The hottest call path: the own functions that lead to the hot spot, and from there the
 * heaviest callee at each step, with each package's inner frames folded.
 */
#include "base/alloc.h"
#include "base/text.h"
#include "summary/stacks.h"

/* The path ends where its heaviest callee has less than this part of the hot spot. */
enum { LEAST_PART = 5 };

/* A stack that has followed the path so far. Its frames below `left` are still to come. */
struct follower {
    const struct summed_stack *stack;
    uint32_t left;
};

typedef VEC(struct follower) follower_vec;

struct choice {
    function_id function;
    uint32_t key;
    uint64_t period;
};

static function_id next_function(const struct summing *summing, const struct follower *follower,
                                 bool in_own_view)
{
    struct stack stack = in_own_view ? follower->stack->own : follower->stack->mixed;
    return summing->packages->catalog->frames.items[stack.frames[follower->left - 1]].function;
}

static struct choice heaviest_callee(struct summing *summing, const follower_vec *followers)
{
    SCOPED(map_deinit) struct map periods = {0};
    struct choice best = {0};
    vec_for_each (follower, followers) {
        if (!follower->left)
            continue;
        function_id function = next_function(summing, follower, false);
        uint32_t key = summary_key_of(summing, function);
        uint64_t period = map_insert(&periods, key)->value += follower->stack->period;
        if (period > best.period)
            best = (struct choice){.function = function, .key = key, .period = period};
    }
    return best;
}

/* Keeps the followers that go on into the function of this key. Returns their period. */
static uint64_t follow(struct summing *summing, follower_vec *followers, uint32_t key,
                       bool in_own_view)
{
    size_t kept = 0;
    uint64_t period = 0;
    vec_for_each (follower, followers) {
        if (!follower->left ||
            summary_key_of(summing, next_function(summing, follower, in_own_view)) != key)
            continue;
        follower->left--;
        period += follower->stack->period;
        followers->items[kept++] = *follower;
    }
    followers->count = kept;
    return period;
}

/* Of the stacks that are charged to `key`, one with the heaviest chain of callers. */
static const struct summed_stack *heaviest_chain(struct summing *summing, uint32_t key)
{
    const struct catalog *catalog = summing->packages->catalog;
    SCOPED(map_deinit) struct map periods = {0};
    const struct summed_stack *best = NULL;
    uint64_t most = 0;
    vec_for_each (stack, &summing->stacks) {
        if (stack->charged != key)
            continue;
        uint64_t chain = 0;
        for (size_t at = stack->innermost; at < stack->own.depth; at++)
            chain = hash_pair(
                chain,
                summary_key_of(summing, catalog->frames.items[stack->own.frames[at]].function));
        uint64_t period = map_insert(&periods, chain)->value += stack->period;
        if (period > most) {
            most = period;
            best = stack;
        }
    }
    return best;
}

/* A function that calls itself is one step. */
static void follow_own_chain(struct summing *summing, follower_vec *followers,
                             const struct summed_stack *chain)
{
    struct summary *summary = summing->summary;
    for (size_t at = chain->own.depth; at-- > chain->innermost;) {
        function_id function =
            summary_catalog(summary)->frames.items[chain->own.frames[at]].function;
        uint32_t key = summary_key_of(summing, function);
        struct path_step step = {.function = function,
                                 .package = package_of(summing->packages, function),
                                 .period = follow(summing, followers, key, true)};
        if (summary->path.count &&
            summary_key_of(summing, vec_last(&summary->path)->function) == key)
            step.folded = summary->path.items[--summary->path.count].folded + 1;
        vec_push(&summary->path, step);
    }
}

/* Keeps the followers that are charged to `key`, and puts them just below it in the mixed view. */
static uint64_t leave_own_code(struct summing *summing, follower_vec *followers, uint32_t key)
{
    size_t kept = 0;
    uint64_t period = 0;
    vec_for_each (follower, followers) {
        const struct summed_stack *stack = follower->stack;
        if (stack->charged != key || (key != NO_ID && follower->left != stack->innermost))
            continue;
        uint32_t left = 0;
        while (left < stack->mixed.depth &&
               package_of_frame(summing->packages, stack->mixed.frames[left]).kind != CODE_OWN)
            left++;
        period += stack->period;
        followers->items[kept++] = (struct follower){.stack = stack, .left = left};
    }
    followers->count = kept;
    return period;
}

/* The way into the kernel, and the way off the CPU, are the same for every call. */
static bool says_nothing(const struct catalog *catalog, const struct path_step *step)
{
    const struct function *function = &catalog->functions.items[step->function];
    const char *name = catalog_text(catalog, function->name);
    if (step->package.kind == CODE_RUNTIME)
        return function->unresolved || function->layer == LAYER_PYTHON;
    return function->layer == LAYER_KERNEL &&
           (text_starts_with(name, "entry_") || text_starts_with(name, "asm_") ||
            text_starts_with(name, "do_syscall_") || text_ends_with(name, "_sys_call") ||
            text_starts_with(name, "el0") || text_starts_with(name, "do_el0_") ||
            text_starts_with(name, "invoke_syscall") || text_equals(name, "schedule"));
}

/* `unnamed` is where a library without names was entered on the way, or zeroed. */
static void add_step(struct summary *summary, struct path_step *unnamed, struct path_step step)
{
    if (unnamed->period && unnamed->package.name != step.package.name) {
        vec_push(&summary->path, *unnamed);
        step.folded -= unnamed->folded + 1;
    }
    *unnamed = (struct path_step){0};
    vec_push(&summary->path, step);
}

/*
 * Each package shows where it was first entered, and the C library where it calls the kernel. The
 * last function with a name ends the path, or one without if its package has shown no other.
 */
static void follow_libraries(struct summing *summing, follower_vec *followers, uint64_t least)
{
    struct summary *summary = summing->summary;
    const struct catalog *catalog = summary_catalog(summary);
    SCOPED(map_deinit) struct map entered = {0};
    struct path_step last = {0}, unnamed = {0};
    for (uint32_t folded = 0;;) {
        struct choice callee = heaviest_callee(summing, followers);
        if (!callee.period || callee.period < least)
            break;
        follow(summing, followers, callee.key, false);
        struct path_step step = {.function = callee.function,
                                 .package = package_of(summing->packages, callee.function),
                                 .period = callee.period,
                                 .folded = folded++};
        bool is_named = !catalog->functions.items[step.function].unresolved;
        bool is_new = !map_find(&entered, step.package.name);
        bool recurses = last.period && summary_key_of(summing, last.function) == callee.key;
        if (says_nothing(catalog, &step) || (!is_named && !is_new) || recurses)
            continue;
        if (!is_named && !unnamed.period && step.package.kind == CODE_LIBRARY)
            unnamed = step;
        if (!is_named || !is_new || step.package.kind == CODE_RUNTIME) {
            last = step;
            continue;
        }
        if (step.package.kind == CODE_KERNEL && last.package.kind == CODE_RUNTIME) {
            add_step(summary, &unnamed, last);
            step.folded -= last.folded + 1;
        }
        add_step(summary, &unnamed, step);
        map_insert(&entered, step.package.name);
        folded = 0;
        last = (struct path_step){0};
    }
    if (last.period)
        add_step(summary, &unnamed, last);
}

void summary_add_hot_path(struct summing *summing)
{
    struct summary *summary = summing->summary;
    SCOPED(vec_deinit) follower_vec followers = {0};
    vec_for_each (stack, &summing->stacks)
        vec_push(&followers, (struct follower){.stack = stack, .left = stack->own.depth});
    uint32_t key = NO_ID;
    /* Where own code costs next to nothing, the path through the libraries is the hot one. */
    if (summary->hot_spot && summary->hot_spot->cost >= summary->outside / LEAST_PART) {
        key = summary_key_of(summing, summary->hot_spot->function);
        follow_own_chain(summing, &followers, heaviest_chain(summing, key));
    }
    follow_libraries(summing, &followers, leave_own_code(summing, &followers, key) / LEAST_PART);
}
