#include "profile/diff/libraries.h"

#include <math.h>

#include "base/alloc.h"
#include "base/containers/map.h"
#include "base/fs/path.h"
#include "model/names/jit.h"
#include "profile/diff/names.h"

enum { ONLY_OLD = 1 << SIDE_OLD, ONLY_NEW = 1 << SIDE_NEW };

struct library {
    uint8_t sides;
    bool is_python;
    double cost, stripped_cost;
};

struct matcher {
    const struct run_set *set;
    struct libraries *result;
    VEC(struct library) libraries; /* by module; a group's first member speaks for it */
    VEC(double) costs;             /* by function */
};

void libraries_deinit(struct libraries *libraries)
{
    vec_deinit(&libraries->of_module);
    vec_deinit(&libraries->has_one_build);
    vec_deinit(&libraries->sides);
}

static void matcher_deinit(struct matcher *matcher)
{
    vec_deinit(&matcher->libraries);
    vec_deinit(&matcher->costs);
}

static uint32_t group_of(const struct matcher *matcher, module_id module)
{
    uint32_t *parents = matcher->result->of_module.items;
    while (parents[module] != module)
        module = parents[module] = parents[parents[module]];
    return module;
}

static void join(struct matcher *matcher, module_id first, module_id second)
{
    uint32_t kept = group_of(matcher, first);
    uint32_t merged = group_of(matcher, second);
    if (kept == merged)
        return;
    struct library *libraries = matcher->libraries.items;
    matcher->result->of_module.items[merged] = kept;
    libraries[kept].sides |= libraries[merged].sides;
    libraries[kept].cost += libraries[merged].cost;
    libraries[kept].stripped_cost += libraries[merged].stripped_cost;
}

static uint8_t sides_of(const struct matcher *matcher, module_id module)
{
    return matcher->libraries.items[group_of(matcher, module)].sides;
}

static bool is_unpaired(const struct matcher *matcher, module_id module)
{
    return sides_of(matcher, module) == ONLY_OLD || sides_of(matcher, module) == ONLY_NEW;
}

static void survey(struct matcher *matcher)
{
    const struct catalog *code = &matcher->set->code;
    struct libraries *result = matcher->result;
    vec_extend_to(&result->sides, code->functions.count);
    vec_extend_to(&matcher->costs, code->functions.count);
    vec_extend_to(&matcher->libraries, code->modules.count);
    vec_for_each (run, &matcher->set->runs) {
        vec_for_each (entry, &run->entries) {
            struct stack path = stack_at(&code->stacks, entry->path);
            for (size_t at = 0; at < path.depth; at++)
                result->sides.items[path.frames[at]] |= 1 << run->side;
            result->sides.items[entry->leaf] |= 1 << run->side;
            matcher->costs.items[entry->leaf] += entry->cost.value;
        }
    }
    for (function_id id = 0; id < code->functions.count; id++) {
        const struct function *function = &code->functions.items[id];
        struct library *library = &matcher->libraries.items[function->module];
        /* Every function counts a little, so that a library with no Self time can be matched. */
        matcher->costs.items[id] += 1e-6;
        library->is_python |= function->layer == LAYER_PYTHON;
        library->sides |= result->sides.items[id];
        library->cost += matcher->costs.items[id];
        library->stripped_cost += function->unresolved ? matcher->costs.items[id] : 0;
    }
}

/* Joins the modules whose keys are equal and not 0. */
static void join_equal(struct matcher *matcher, const u32_vec *keys)
{
    SCOPED(map_deinit) struct map first_plus_one = {0};
    for (module_id module = 0; module < keys->count; module++) {
        struct map_entry *first = map_insert(&first_plus_one, keys->items[module]);
        if (!first->value)
            first->value = module + 1;
        else if (keys->items[module])
            join(matcher, first->value - 1, module);
    }
}

static const char *path_of(const struct catalog *code, module_id id)
{
    return catalog_text(code, code->modules.items[id].path ?: code->modules.items[id].name);
}

/* How much of their paths two Python files share at the end; 0 unless either name fits both. */
static size_t shared_ending(const struct catalog *code, module_id left, module_id right)
{
    const char *first = path_of(code, left), *second = path_of(code, right);
    if (!path_ends_with(first, catalog_module_name(code, right)) &&
        !path_ends_with(second, catalog_module_name(code, left)))
        return 0;
    const char *end = text_base_name(first);
    while (end > first && path_ends_with(second, path_one_folder_more(first, end)))
        end = path_one_folder_more(first, end);
    return strlen(end);
}

struct file_pair {
    module_id files[SIDE_COUNT];
    size_t shared;
};

static int compare_file_pairs(const void *left, const void *right)
{
    return COMPARE(((const struct file_pair *)right)->shared,
                   ((const struct file_pair *)left)->shared);
}

/*
 * Inputs differ in how much they know of a Python file's folders, so the files left over are paired
 * by the ends of their paths. A text with bare names may hold several files under one.
 */
static void join_by_path(struct matcher *matcher)
{
    const struct catalog *code = &matcher->set->code;
    SCOPED(vec_deinit) u32_vec lone = {0};
    for (module_id id = 0; id < code->modules.count; id++)
        if (matcher->libraries.items[id].is_python && is_unpaired(matcher, id))
            vec_push(&lone, id);
    SCOPED(vec_deinit) VEC(struct file_pair) pairs = {0};
    vec_for_each (old, &lone) {
        vec_for_each (new, &lone) {
            bool are_opposite =
                sides_of(matcher, *old) == ONLY_OLD && sides_of(matcher, *new) == ONLY_NEW;
            size_t shared = are_opposite ? shared_ending(code, *old, *new) : 0;
            if (shared)
                vec_push(&pairs, (struct file_pair){.files = {*old, *new}, .shared = shared});
        }
    }
    vec_sort(&pairs, compare_file_pairs);
    vec_for_each (pair, &pairs) {
        bool is_free[SIDE_COUNT];
        for (enum side side = 0; side < SIDE_COUNT; side++)
            is_free[side] = is_unpaired(matcher, pair->files[side]) ||
                            !strchr(path_of(code, pair->files[side]), '/');
        if (is_free[SIDE_OLD] && is_free[SIDE_NEW])
            join(matcher, pair->files[SIDE_OLD], pair->files[SIDE_NEW]);
    }
}

/* Python files in different packages are different files, however alike they are. */
static bool are_in_one_folder(const struct catalog *code, module_id left, module_id right)
{
    const char *first = catalog_module_name(code, left), *second = catalog_module_name(code, right);
    size_t length = text_base_name(first) - first;
    return text_base_name(second) == second + length && strncmp(first, second, length) == 0;
}

static void join_by_name(struct matcher *matcher)
{
    const struct catalog *code = &matcher->set->code;
    SCOPED(vec_deinit) u32_vec keys = {0};
    /* JIT memory is named after a pid, which is another in each run. */
    for (module_id id = 0; id < code->modules.count; id++)
        vec_push(&keys, module_is_jit(code, id) ? NO_ID : code->modules.items[id].name);
    join_equal(matcher, &keys);
    for (module_id id = 0; id < keys.count; id++)
        keys.items[id] = code->modules.items[id].build_id;
    join_equal(matcher, &keys);
    join_by_path(matcher);

    SCOPED(string_table_deinit) struct string_table stems = {0};
    SCOPED(buffer_deinit) struct buffer stem = {0};
    SCOPED(map_deinit) struct map sides_of_stem = {0};
    for (module_id id = 0; id < keys.count; id++) {
        const char *name = catalog_module_name(code, id);
        library_stem(&stem, text_base_name(name));
        buffer_add(&stem, name, text_base_name(name) - name);
        keys.items[id] = is_unpaired(matcher, id) ? string_intern(&stems, buffer_string(&stem)) : 0;
        map_insert(&sides_of_stem, keys.items[id])->value |= sides_of(matcher, id);
    }
    vec_for_each (key, &keys)
        if (map_insert(&sides_of_stem, *key)->value != (ONLY_OLD | ONLY_NEW))
            *key = 0;
    join_equal(matcher, &keys);
}

struct overlap {
    uint32_t groups[SIDE_COUNT];
    double shares[SIDE_COUNT]; /* of each one's cost, in functions that the other has too */
};

static int compare_overlaps(const void *left, const void *right)
{
    const double *first = ((const struct overlap *)left)->shares;
    const double *second = ((const struct overlap *)right)->shares;
    return COMPARE(second[SIDE_OLD] + second[SIDE_NEW], first[SIDE_OLD] + first[SIDE_NEW]);
}

/* A renamed library is known by its functions. */
static void join_by_functions(struct matcher *matcher, const u32_vec *stable_names)
{
    const struct catalog *code = &matcher->set->code;
    const struct function *functions = code->functions.items;
    SCOPED(map_deinit) struct map old_by_name = {0};
    for (function_id id = 0; id < code->functions.count; id++)
        if (!functions[id].unresolved && sides_of(matcher, functions[id].module) == ONLY_OLD)
            map_insert(&old_by_name, map_key_of(functions[id].layer, stable_names->items[id]))
                ->value = id;

    SCOPED(map_deinit) struct map overlap_plus_one = {0};
    SCOPED(vec_deinit) VEC(struct overlap) overlaps = {0};
    for (function_id id = 0; id < code->functions.count; id++) {
        const struct map_entry *twin =
            map_find(&old_by_name, map_key_of(functions[id].layer, stable_names->items[id]));
        if (!twin || sides_of(matcher, functions[id].module) != ONLY_NEW ||
            !are_in_one_folder(code, functions[twin->value].module, functions[id].module))
            continue;
        function_id pair[SIDE_COUNT] = {twin->value, id};
        struct overlap found = {.groups = {group_of(matcher, functions[pair[SIDE_OLD]].module),
                                           group_of(matcher, functions[id].module)}};
        struct overlap *overlap = map_item_of(
            &overlap_plus_one, map_key_of(found.groups[0], found.groups[1]), &overlaps, found);
        for (enum side side = 0; side < SIDE_COUNT; side++)
            overlap->shares[side] += matcher->costs.items[pair[side]] /
                                     matcher->libraries.items[found.groups[side]].cost;
    }
    vec_sort(&overlaps, compare_overlaps);
    vec_for_each (overlap, &overlaps)
        if (MAX(overlap->shares[SIDE_OLD], overlap->shares[SIDE_NEW]) >= 0.5 &&
            is_unpaired(matcher, overlap->groups[SIDE_OLD]) &&
            is_unpaired(matcher, overlap->groups[SIDE_NEW]))
            join(matcher, overlap->groups[SIDE_OLD], overlap->groups[SIDE_NEW]);
}

/* A stripped one has nothing to be known by, so it is paired only where there is no choice. */
static void join_lone_stripped(struct matcher *matcher)
{
    const struct catalog *code = &matcher->set->code;
    size_t counts[SIDE_COUNT] = {0};
    module_id found[SIDE_COUNT] = {0};
    for (module_id id = 0; id < code->modules.count; id++) {
        const struct library *library = &matcher->libraries.items[id];
        if (group_of(matcher, id) != id || !is_unpaired(matcher, id) ||
            library->stripped_cost < fmax(library->cost / 2, 1) ||
            *catalog_module_name(code, id) == '[')
            continue;
        enum side side = library->sides == ONLY_OLD ? SIDE_OLD : SIDE_NEW;
        counts[side]++;
        found[side] = id;
    }
    if (counts[SIDE_OLD] == 1 && counts[SIDE_NEW] == 1)
        join(matcher, found[SIDE_OLD], found[SIDE_NEW]);
}

void libraries_match(struct libraries *libraries, const struct run_set *set,
                     const u32_vec *stable_names)
{
    const struct module *modules = set->code.modules.items;
    size_t count = set->code.modules.count;
    SCOPED(matcher_deinit) struct matcher matcher = {.set = set, .result = libraries};
    for (module_id id = 0; id < count; id++) {
        vec_push(&libraries->of_module, id);
        vec_push(&libraries->has_one_build, modules[id].build_id != 0);
    }
    if (!count)
        return;
    survey(&matcher);
    join_by_name(&matcher);
    join_by_functions(&matcher, stable_names);
    join_lone_stripped(&matcher);
    for (module_id id = 0; id < count; id++) {
        uint32_t group = libraries->of_module.items[id] = group_of(&matcher, id);
        libraries->has_one_build.items[group] &= modules[id].build_id == modules[group].build_id;
    }
}
