#include "profile/table/places.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"

/* The fields of a key are numbers, so that a stack table can intern it. */
struct symbol_key {
    uint32_t name, module, kind, identity_high, identity_low;
};

#define INTERN(table, key)                                                                         \
    stack_intern(table, (const uint32_t *)&(key), sizeof(key) / sizeof(uint32_t))

void places_deinit(struct places *places)
{
    vec_deinit(&places->all);
    stack_table_deinit(&places->row_parts);
    stack_table_deinit(&places->nodes);
    stack_table_deinit(&places->keys);
    vec_deinit(&places->by_frame);
    vec_deinit(&places->by_function);
    map_deinit(&places->inlined_names);
}

bool function_is_unmapped(const struct catalog *catalog, const struct function *function)
{
    return function->unresolved &&
           text_equals(catalog_module_name(catalog, function->module), "[unknown]");
}

bool function_bare_address(const struct catalog *catalog, const struct function *function,
                           uint64_t *address)
{
    return function->unresolved && text_to_u64(catalog_text(catalog, function->name), address);
}

/* Copies of a library count as one. */
static struct symbol_key symbol_key_of(const struct places *places, const struct function *function)
{
    /* Only perf's spelling leaves different functions with one name. */
    uint64_t identity = places->raw_rows ? function->identity : 0;
    return (struct symbol_key){.name = function->name,
                               .module = places->catalog->modules.items[function->module].name,
                               .kind = (function->layer == LAYER_PYTHON) * 2 + function->inlined,
                               .identity_high = identity >> 32,
                               .identity_low = identity};
}

static uint32_t row_part_of(struct places *places, const struct function *function,
                            const struct place *place)
{
    const struct sort_order *order = &places->order;
    struct {
        struct symbol_key symbol;
        string_id module, source_line, source_file, package;
    } key = {.source_file = place->source_file, .package = place->package};
    if (sort_order_has(order, SORT_SYMBOL))
        key.symbol = symbol_key_of(places, function);
    if (places->merges_inlined && key.symbol.kind)
        key.symbol.kind -= function->inlined;
    if (places->raw_rows && function->unresolved)
        key.symbol = (struct symbol_key){.name = key.symbol.name};
    if (sort_order_has(order, SORT_DSO))
        key.module = places->catalog->modules.items[function->module].name;
    if (sort_order_has(order, SORT_SRCLINE))
        key.source_line = place->source_line;
    return INTERN(&places->row_parts, key);
}

/* perf merges an inlined node with any other of its name. */
static bool goes_by_name(struct places *places, const struct function *function)
{
    if (function->inlined || !places->raw_rows)
        return function->inlined;
    for (; places->functions_seen < places->catalog->functions.count; places->functions_seen++) {
        const struct function *other = &places->catalog->functions.items[places->functions_seen];
        if (other->inlined)
            map_insert(&places->inlined_names, other->name);
    }
    return map_find(&places->inlined_names, function->name);
}

static uint32_t node_of(struct places *places, const struct function *function,
                        const struct place *place)
{
    struct {
        struct symbol_key symbol;
        uint32_t source_line, address;
    } key = {.symbol = symbol_key_of(places, function)};
    if (goes_by_name(places, function))
        key.symbol = (struct symbol_key){.name = function->name, .kind = 1};
    if (places->node_key != NODE_FUNCTION)
        key.source_line = place->source_line;
    if (places->node_key == NODE_ADDRESS)
        key.address = places->catalog->frames.items[place->frame].address;
    return INTERN(&places->nodes, key);
}

static const char *source_file_of(const struct places *places, frame_id id)
{
    const struct catalog *catalog = places->catalog;
    if (places->full_paths && catalog->frames.items[id].file)
        return catalog_text(catalog, catalog->frames.items[id].file);
    const struct function *function = catalog_function_of(catalog, id);
    if (function->layer == LAYER_PYTHON)
        return catalog_module_name(catalog, function->module);
    return text_base_name(catalog_text(catalog, catalog->frames.items[id].file));
}

/* Without a line, the nearest thing that is known, in perf's forms. */
static string_id source_line_of(const struct places *places, frame_id id)
{
    struct catalog *catalog = places->catalog;
    const struct frame *frame = &catalog->frames.items[id];
    const struct function *function = catalog_function_of(catalog, id);
    const char *name = catalog_text(catalog, function->name);
    const char *file = source_file_of(places, id);
    SCOPED(buffer_deinit) struct buffer text = {0};
    if (*file && (frame->line || function->layer != LAYER_PYTHON))
        buffer_printf(&text, "%s:%u", file, frame->line);
    else if (function_is_unmapped(catalog, function))
        buffer_add_string(&text, "??:0");
    else if (function->unresolved && frame->address)
        buffer_printf(&text, "%s[%" PRIx64 "]", catalog_module_name(catalog, function->module),
                      frame->address);
    else if (function->start && frame->address - function->start < MAX(function->size, 1))
        buffer_printf(&text, "%s+%" PRIu64, name, frame->address - function->start);
    else
        buffer_add_string(&text, name);
    return string_intern(&catalog->strings, buffer_string(&text));
}

static bool tells_lines_apart(const struct places *places)
{
    return places->node_key != NODE_FUNCTION || sort_order_has(&places->order, SORT_SRCLINE);
}

static bool tells_frames_apart(const struct places *places)
{
    return tells_lines_apart(places) || sort_order_has(&places->order, SORT_SRCFILE);
}

static place_id make_place(struct places *places, frame_id frame, frame_id source)
{
    struct catalog *catalog = places->catalog;
    const struct function *function = catalog_function_of(catalog, frame);
    struct place place = {
        .frame = frame, .passes_filter = filter_keeps_function(places->filter, catalog, function)};
    if (!function_is_unmapped(catalog, function))
        place.level = function_level(function);
    if (tells_lines_apart(places))
        place.source_line = source_line_of(places, source);
    if (sort_order_has(&places->order, SORT_SRCFILE)) {
        const char *file = source_file_of(places, source);
        place.source_file =
            string_intern(&catalog->strings, *file || places->raw_rows ? file : "[unknown]");
    }
    if (sort_order_has(&places->order, SORT_PACKAGE))
        place.package = package_of_frame(places->packages, frame).name;
    place.row_part = row_part_of(places, function, &place);
    place.node = node_of(places, function, &place);
    uint32_t key[] = {place.row_part, place.node, place.passes_filter, function_level(function),
                      function->inlined};
    place_id id = INTERN(&places->keys, key);
    if (id == places->all.count)
        vec_push(&places->all, place);
    return id;
}

place_id places_add(struct places *places, frame_id frame)
{
    const struct catalog *catalog = places->catalog;
    vec_extend_to(&places->by_frame, catalog->frames.count);
    vec_extend_to(&places->by_function, catalog->functions.count);
    uint32_t *known = &places->by_function.items[catalog->frames.items[frame].function];
    if (!*known || tells_frames_apart(places))
        *known = make_place(places, frame, frame) + 1;
    places->by_frame.items[frame] = *known;
    return *known - 1;
}

place_id places_of_leaf(struct places *places, frame_id leaf, frame_id innermost)
{
    if (catalog_function_of(places->catalog, innermost)->inlined && tells_frames_apart(places))
        return make_place(places, leaf, innermost);
    return places_of(places, leaf);
}
