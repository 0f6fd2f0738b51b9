#include "model/catalog.h"

#include "base/containers/hash.h"
#include "base/containers/map.h"
#include "base/text.h"
#include "model/names/namesakes.h"

void catalog_deinit(struct catalog *catalog)
{
    string_table_deinit(&catalog->strings);
    heap_deinit(&catalog->heap);
    vec_deinit(&catalog->events);
    vec_deinit(&catalog->modules);
    vec_deinit(&catalog->functions);
    vec_deinit(&catalog->frames);
    stack_table_deinit(&catalog->stacks);
    hash_index_deinit(&catalog->module_index);
    hash_index_deinit(&catalog->function_index);
    hash_index_deinit(&catalog->frame_index);
    map_deinit(&catalog->python_files);
    map_deinit(&catalog->names_in_use);
    map_deinit(&catalog->short_names);
    map_deinit(&catalog->thread_names);
    vec_deinit(&catalog->stalls);
    buffer_deinit(&catalog->header);
    *catalog = (struct catalog){0};
}

uint32_t catalog_add_event(struct catalog *catalog, const char *name)
{
    uint32_t index = catalog->events.count;
    vec_push(&catalog->events, (struct event){.name = string_intern(&catalog->strings, name),
                                              .leader = index,
                                              .unit = unit_of_event(NULL, name, NULL),
                                              .is_off_cpu = text_starts_with(name, "offcpu-time")});
    return index;
}

void catalog_merge_event(struct catalog *catalog, uint32_t from, uint32_t into)
{
    struct event *part = &catalog->events.items[from];
    struct event *sum = &catalog->events.items[into];
    sum->lost_samples += part->lost_samples;
    sum->stated_period += part->stated_period;
    sum->stated_samples += part->stated_samples;
    *part = (struct event){
        .name = part->name, .leader = from, .report = part->report, .is_hidden = true};
}

module_id catalog_add_module(struct catalog *catalog, struct module module)
{
    return hash_index_intern(&catalog->module_index, &catalog->modules,
                             hash_bytes(&module, sizeof module), id,
                             !memcmp(&catalog->modules.items[id], &module, sizeof module), module);
}

module_id catalog_add_module_path(struct catalog *catalog, const char *path)
{
    struct module module = {.path = string_intern(&catalog->strings, path)};
    module.name = string_intern(&catalog->strings, text_base_name(path));
    return catalog_add_module(catalog, module);
}

static bool same_function(const struct function *left, const struct function *right)
{
    return function_bare_name(left) == function_bare_name(right) && left->module == right->module &&
           left->parameters == right->parameters && left->unit == right->unit &&
           left->identity == right->identity && left->layer == right->layer &&
           left->inlined == right->inlined && left->level == right->level;
}

function_id catalog_add_function(struct catalog *catalog, struct function function)
{
    string_id name = function_bare_name(&function);
    uint64_t key = map_key_of(function.module, name);
    uint64_t hash =
        hash_pair(key, function.identity ^ map_key_of(function.parameters, function.unit));
    function_id found = hash_index_find(&catalog->function_index, hash, id,
                                        same_function(&catalog->functions.items[id], &function));
    if (found != NO_ID)
        return found;
    if (function.layer == LAYER_NATIVE && function.role == ROLE_NONE)
        function.role = role_of_name(catalog_text(catalog, name));
    catalog->has_python |= function.layer == LAYER_PYTHON;
    bool is_distinct = function.parameters || function.unit || function.identity;
    if (catalog->is_streamed && !function.unresolved &&
        map_insert(&catalog->names_in_use, key ^ (uint64_t)function.inlined << 63)->value++ &&
        is_distinct) {
        function.name = namesake_longest_name(catalog, &function);
        function.bare_name = name;
    }
    hash_index_add(&catalog->function_index, hash, catalog->functions.count);
    vec_push(&catalog->functions, function);
    return catalog->functions.count - 1;
}

static bool same_frame(const struct frame *left, const struct frame *right)
{
    return left->function == right->function && left->address == right->address &&
           left->line == right->line && left->file == right->file;
}

frame_id catalog_add_frame(struct catalog *catalog, struct frame frame)
{
    uint64_t hash = hash_pair(map_key_of(frame.function, frame.line), frame.address);
    return hash_index_intern(&catalog->frame_index, &catalog->frames, hash, id,
                             same_frame(&catalog->frames.items[id], &frame), frame);
}

frame_id catalog_add_marker(struct catalog *catalog, const char *marker)
{
    struct function function = {.name = string_intern(&catalog->strings, marker),
                                .layer = LAYER_MARKER};
    function.module = catalog_add_module_path(catalog, "[unknown]");
    return catalog_add_frame(catalog,
                             (struct frame){.function = catalog_add_function(catalog, function)});
}

uint32_t catalog_await_event(const struct catalog *catalog)
{
    for (uint32_t event = 0; event < catalog->events.count; event++)
        if (text_equals(catalog_event_name(catalog, event), AWAIT_EVENT_NAME))
            return event;
    return NO_ID;
}
