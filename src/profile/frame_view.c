#include "profile/frame_view.h"

#include "base/alloc.h"
#include "base/text.h"
#include "profile/own/own_view.h"

void frame_view_deinit(struct frame_view *view)
{
    vec_deinit(&view->stack_plus_one);
    vec_deinit(&view->scratch);
    folds_deinit(&view->folds);
    packages_deinit(&view->packages);
}

static const struct function *function_at(const struct frame_view *view, struct stack stack,
                                          size_t at)
{
    return catalog_function_of(view->catalog, stack.frames[at]);
}

/* The index of the real frame that holds the one at `at`, which may be inlined. */
static size_t real_frame(const struct frame_view *view, struct stack stack, size_t at)
{
    while (at + 1 < stack.depth && function_at(view, stack, at)->inlined)
        at++;
    return at;
}

static bool is_python(const struct frame_view *view, struct stack stack, size_t at)
{
    return at < stack.depth && function_at(view, stack, at)->layer == LAYER_PYTHON;
}

/*
 * Stripped interpreters do not always name their evaluator, but its place tells: it stands just
 * rootward of Python frames. Text from other profilers may have left it out, so a function with
 * a name of its own is not taken for it.
 */
static bool evaluates_python(const struct frame_view *view, struct stack stack, size_t first,
                             size_t real)
{
    const struct function *function = function_at(view, stack, real);
    return first > 0 && is_python(view, stack, first - 1) && function->layer == LAYER_NATIVE &&
           (function->role == ROLE_EVALUATOR || function->unresolved);
}

static module_id interpreter_module(const struct frame_view *view, struct stack stack)
{
    module_id by_place = NO_ID;
    for (size_t at = 0; at < stack.depth; at++) {
        size_t first = at;
        at = real_frame(view, stack, at);
        if (!evaluates_python(view, stack, first, at))
            continue;
        if (function_at(view, stack, at)->role == ROLE_EVALUATOR)
            return function_at(view, stack, at)->module;
        by_place = function_at(view, stack, at)->module;
    }
    return by_place;
}

/* An opcode handler of a tail-calling interpreter, or JIT code: it runs on its caller's behalf. */
static bool runs_for_caller(const struct frame_view *view, struct stack stack, size_t real)
{
    while (real < stack.depth && function_at(view, stack, real)->role == ROLE_EVALUATOR) {
        if (is_python(view, stack, real + 1))
            return true;
        real = real_frame(view, stack, real + 1);
    }
    return false;
}

/* An extension's own call_method() only shares its name with the interpreter's. */
static bool is_plumbing(const struct frame_view *view, const struct function *function,
                        module_id interpreter)
{
    if (function->role == ROLE_NONE && !function->unresolved)
        return false;
    const char *name = catalog_text(view->catalog, function->name);
    if (function->module == interpreter ||
        text_starts_with(catalog_module_name(view->catalog, function->module), "_asyncio."))
        return true;
    return function->role != ROLE_NONE &&
           (function->role == ROLE_EVALUATOR || interpreter == NO_ID ||
            text_starts_with(name + (*name == '_'), "Py"));
}

/*
 * Which of the interpreter's allocations set the collector off is chance. So this passes over the
 * functions between the mark at `at` and the Python frame above it, and gives the last one's index.
 */
static size_t pass_collector_callers(const struct frame_view *view, struct stack stack, size_t at)
{
    const struct function *mark = function_at(view, stack, at);
    if (!at || mark->layer != LAYER_PYTHON ||
        !text_equals(catalog_text(view->catalog, mark->name), MARK_GC))
        return at;
    module_id interpreter = function_at(view, stack, at - 1)->module;
    size_t next = at + 1;
    while (next < stack.depth && function_at(view, stack, next)->module == interpreter)
        next++;
    return is_python(view, stack, next) ? next - 1 : at;
}

static void keep_mixed(struct frame_view *view, struct stack stack)
{
    module_id interpreter = interpreter_module(view, stack);
    bool below_leaf = false;
    for (size_t first = 0, real; first < stack.depth; first = real + 1) {
        real = real_frame(view, stack, first);
        const struct function *function = function_at(view, stack, real);
        bool hidden = false;
        if (function->layer == LAYER_NATIVE)
            hidden = below_leaf ? is_plumbing(view, function, interpreter)
                                : runs_for_caller(view, stack, real);
        below_leaf |= function->layer != LAYER_KERNEL;
        for (size_t at = first; !hidden && at <= real; at++)
            if (at == real || !below_leaf ||
                !is_plumbing(view, function_at(view, stack, at), interpreter))
                vec_push(&view->scratch, stack.frames[at]);
        real = pass_collector_callers(view, stack, real);
    }
}

static bool has_python(const struct frame_view *view, struct stack stack)
{
    for (size_t at = 0; view->catalog->has_python && at < stack.depth; at++)
        if (is_python(view, stack, at))
            return true;
    return false;
}

static void keep_python(struct frame_view *view, struct stack stack)
{
    if (!has_python(view, stack)) {
        vec_push(&view->scratch, catalog_add_marker(view->catalog, MARKER_NO_PYTHON));
        return;
    }
    for (size_t at = 0; at < stack.depth; at++) {
        const struct function *function = function_at(view, stack, at);
        bool is_mark = function->layer == LAYER_MARKER &&
                       (at + 1 == stack.depth ||
                        !text_equals(catalog_text(view->catalog, function->name), MARKER_GAP));
        if (is_python(view, stack, at) || is_mark)
            vec_push(&view->scratch, stack.frames[at]);
    }
}

static void keep_native(struct frame_view *view, struct stack stack)
{
    for (size_t at = 0; at < stack.depth; at++)
        if (!is_python(view, stack, at))
            vec_push(&view->scratch, stack.frames[at]);
    if (!view->scratch.count)
        vec_push(&view->scratch, catalog_add_marker(view->catalog, MARKER_GAP));
}

static struct stack kept_frames(const struct frame_view *view)
{
    return (struct stack){.frames = view->scratch.items, .depth = view->scratch.count};
}

/* The mixed view folds last, since it finds the evaluator beside the frames that it runs. */
static struct stack shown_frames(struct frame_view *view, struct stack stack)
{
    view->scratch.count = 0;
    if (view->kind == FRAMES_OWN) {
        stack = fold_stack(&view->folds, stack);
        own_view_shorten(frame_view_packages(view), stack, &view->scratch);
    } else if (view->kind == FRAMES_PYTHON) {
        keep_python(view, fold_stack(&view->folds, stack));
    } else if (!has_python(view, stack)) {
        return view->kind == FRAMES_NATIVE ? stack : fold_stack(&view->folds, stack);
    } else if (view->kind == FRAMES_NATIVE) {
        keep_native(view, stack);
    } else {
        keep_mixed(view, stack);
        return fold_stack(&view->folds, kept_frames(view));
    }
    return kept_frames(view);
}

/* Cuts the leaf end of the shown frames, up to the package that the own view charges. */
static struct stack end_in_package(struct frame_view *view, struct stack whole, struct stack shown)
{
    struct packages *packages = frame_view_packages(view);
    SCOPED(vec_deinit) u32_vec kept = {0};
    vec_append(&kept, shown.frames, shown.depth);
    view->scratch.count = 0;
    own_view_shorten(packages, fold_stack(&view->folds, whole), &view->scratch);
    string_id charged = package_of_frame(packages, view->scratch.items[0]).name;
    size_t first = 0;
    while (first < kept.count && package_of_frame(packages, kept.items[first]).name != charged)
        first++;
    /* Where none is of that package, the own view's leaf stays below them all. */
    view->scratch.count = first == kept.count;
    first = first == kept.count ? 0 : first;
    vec_append(&view->scratch, kept.items + first, kept.count - first);
    return kept_frames(view);
}

static stack_id shorten(struct frame_view *view, stack_id id)
{
    view->folds.catalog = view->catalog;
    struct stack whole = stack_at(&view->catalog->stacks, id);
    struct stack shown = shown_frames(view, whole);
    if (view->ends_in_package)
        shown = end_in_package(view, whole, shown);
    return shown.frames == whole.frames
               ? id
               : stack_intern(&view->catalog->stacks, shown.frames, shown.depth);
}

struct viewed_stack frame_view_shorten(struct frame_view *view, stack_id stack, frame_id leaf)
{
    vec_extend_to(&view->stack_plus_one, (size_t)stack + 1);
    if (!view->stack_plus_one.items[stack])
        view->stack_plus_one.items[stack] = shorten(view, stack) + 1;
    stack_id shown = view->stack_plus_one.items[stack] - 1;
    if (view->kind == FRAMES_OWN || view->ends_in_package)
        return (struct viewed_stack){.stack = shown,
                                     .leaf = stack_at(&view->catalog->stacks, shown).frames[0]};
    if (shown == stack)
        return (struct viewed_stack){.stack = stack, .leaf = leaf};
    struct stack frames = stack_at(&view->catalog->stacks, shown);
    return (struct viewed_stack){.stack = shown,
                                 .leaf = frames.frames[real_frame(view, frames, 0)]};
}
