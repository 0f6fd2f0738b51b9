#include "symbols/function_list.h"

enum { NESTING_LIMIT = 16 };

void function_list_deinit(struct function_list *list)
{
    vec_deinit(&list->functions);
    arena_deinit(&list->names);
}

static bool holds(const struct binary_function *function, uint64_t offset)
{
    return offset - function->offset < function->size;
}

static void keep_names(struct function_list *list, struct binary_function *function)
{
    function->name = arena_string(&list->names, function->name, strlen(function->name));
    if (function->unit)
        function->unit = arena_string(&list->names, function->unit, strlen(function->unit));
}

void function_list_add(struct function_list *list, struct binary_function function, bool evicts)
{
    if (!function.size)
        return;
    const struct binary_function *old = list->functions.items;
    size_t first = vec_index_after(&list->functions, offset, function.offset);
    size_t last = first;
    if (first && (evicts ? holds(&old[first - 1], function.offset)
                         : old[first - 1].offset == function.offset))
        first--;
    while (evicts && last < list->functions.count && holds(&function, old[last].offset))
        last++;
    keep_names(list, &function);
    *vec_splice(&list->functions, first, last - first, 1) = function;
}

const struct binary_function *function_list_find(const struct function_list *list, uint64_t offset)
{
    size_t index = vec_index_after(&list->functions, offset, offset);
    for (unsigned tries = 0; index && tries < NESTING_LIMIT; tries++)
        if (holds(&list->functions.items[--index], offset))
            return &list->functions.items[index];
    return NULL;
}
