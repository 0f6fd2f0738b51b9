#include "profile/own/packages.h"

#include <fnmatch.h>

#include "base/alloc.h"
#include "base/text.h"
#include "profile/own/languages.h"

void packages_deinit(struct packages *packages)
{
    vec_deinit(&packages->by_function);
    map_deinit(&packages->by_python_file);
    map_deinit(&packages->frames_plus_one);
    map_deinit(&packages->python_environments);
    map_deinit(&packages->rust_modules);
    map_deinit(&packages->own_crates);
    map_deinit(&packages->go_binaries);
    map_deinit(&packages->own_go_modules);
    vec_deinit(&packages->is_called);
    buffer_deinit(&packages->scratch);
}

bool is_listed_word(const char *list, const char *word, size_t length)
{
    const char *end = strchr(list, 0);
    for (const char *at = list + 1; length && (at = memmem(at, end - at, word, length)); at++)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

static void survey(struct packages *packages)
{
    const struct catalog *catalog = packages->catalog;
    while (packages->functions_surveyed < catalog->functions.count) {
        const struct function *function = &catalog->functions.items[packages->functions_surveyed++];
        if (function->layer == LAYER_PYTHON)
            python_survey(packages, function);
        else if (function->layer == LAYER_NATIVE && !function->unresolved)
            native_survey(packages, function);
    }
}

static struct package package_by_rules(struct packages *packages, const struct function *function)
{
    const char *name = catalog_text(packages->catalog, function->name);
    if (function->layer == LAYER_KERNEL)
        return package_called(packages, CODE_KERNEL, KERNEL_PACKAGE);
    if (function->layer == LAYER_MARKER || (function->layer == LAYER_PYTHON && *name == '['))
        return package_called(packages, CODE_MARK, name);
    survey(packages);
    return (function->layer == LAYER_PYTHON ? python_package_of : native_package_of)(packages,
                                                                                     function);
}

/* A pattern that names a folder matches all that is below it. */
static bool matches(const struct catalog *catalog, const struct function *function,
                    struct package package, const char *pattern)
{
    if (package.kind == CODE_MARK)
        return false;
    const struct module *module = &catalog->modules.items[function->module];
    const string_id texts[] = {package.name, module->name, module->path, function->file,
                               function_bare_name(function)};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const char *text = catalog_text(catalog, texts[i]);
        if (*text && (fnmatch(pattern, text, FNM_LEADING_DIR) == 0 ||
                      (text_ends_with(pattern, "/") && text_starts_with(text, pattern))))
            return true;
    }
    return false;
}

struct package packages_classify(struct packages *packages, function_id id)
{
    const struct catalog *catalog = packages->catalog;
    const struct function *function = &catalog->functions.items[id];
    struct package package = package_by_rules(packages, function);
    for (size_t i = 0; packages->own_patterns && i < packages->own_patterns->count; i++)
        if (matches(catalog, function, package, packages->own_patterns->items[i]))
            package.kind = CODE_OWN;
    vec_extend_to(&packages->by_function, catalog->functions.count);
    return packages->by_function.items[id] = package;
}

bool package_is_task(const struct packages *packages, struct package package)
{
    return package.kind == CODE_MARK &&
           text_starts_with(catalog_text(packages->catalog, package.name), "[task");
}

bool packages_match_any(struct packages *packages, const char *pattern)
{
    const struct catalog *catalog = packages->catalog;
    for (function_id id = 0; id < catalog->functions.count; id++)
        if (matches(catalog, &catalog->functions.items[id], package_of(packages, id), pattern))
            return true;
    return false;
}

static frame_id make_frame(struct packages *packages, struct package package)
{
    struct catalog *catalog = packages->catalog;
    const char *name = catalog_text(catalog, package.name);
    SCOPED_FREE char *label = xasprintf(*name == '[' ? "%s" : "[%s]", name);
    struct function function = {
        .name = string_intern(&catalog->strings, label),
        .module = catalog_add_module(catalog,
                                     (struct module){.path = package.name, .name = package.name}),
        .layer = package.kind == CODE_KERNEL ? LAYER_KERNEL : LAYER_MARKER,
    };
    function_id id = catalog_add_function(catalog, function);
    vec_extend_to(&packages->by_function, catalog->functions.count);
    packages->by_function.items[id] = package;
    return catalog_add_frame(catalog, (struct frame){.function = id});
}

frame_id packages_add_frame(struct packages *packages, struct package package)
{
    struct map_entry *known = map_insert(&packages->frames_plus_one, package.name);
    known->value = known->value ?: make_frame(packages, package) + 1;
    return known->value - 1;
}
