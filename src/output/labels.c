#include "output/labels.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "model/names/short_name.h"

void labeller_deinit(struct labeller *labeller)
{
    map_deinit(&labeller->thread_names);
    buffer_deinit(&labeller->text);
    buffer_deinit(&labeller->scratch);
    *labeller = (struct labeller){0};
}

/* A thread goes by the last name that it took. */
const char *name_of_task(struct labeller *labeller, const struct row *row, enum sort_key key)
{
    const struct profile *profile = labeller->table->selection->profile;
    if (!labeller->thread_names.count)
        vec_for_each (entry, &profile->entries)
            map_insert(&labeller->thread_names, (uint32_t)entry->key.tid)->value = entry->key.comm;
    const struct origin *origin = row_origin(labeller->table, row);
    const struct map_entry *name =
        map_find(&labeller->thread_names, (uint32_t)(key == SORT_PID ? origin->pid : origin->tid));
    if (!name)
        name = map_find(&labeller->thread_names, (uint32_t)row->first_tid);
    string_id comm = name ? name->value : 0;
    return catalog_text(&profile->catalog,
                        key == SORT_TID ? catalog_thread_name(&profile->catalog, origin->tid, comm)
                                        : comm);
}

static void add_level(struct buffer *out, char level)
{
    buffer_add(out, (char[]){'[', level, ']', ' '}, 4);
}

static void add_inlined_mark(struct buffer *out, const struct function *function)
{
    if (function->inlined)
        buffer_add_string(out, " (inlined)");
}

void add_marked_name(struct buffer *out, const struct catalog *catalog,
                     const struct function *function, bool short_names)
{
    SCOPED(buffer_deinit) struct buffer scratch = {0};
    add_level(out, function_level(function));
    buffer_add_string(out, function_display_name(&scratch, catalog, function, short_names));
    add_inlined_mark(out, function);
}

static void add_name(struct labeller *labeller, const struct function *function, int address_digits)
{
    const struct catalog *catalog = table_catalog(labeller->table);
    uint64_t address;
    if (labeller->table->options.raw_rows && function_bare_address(catalog, function, &address))
        buffer_printf(&labeller->text, "%#.*" PRIx64, address_digits, address);
    else
        buffer_add_string(&labeller->text, function_display_name(&labeller->scratch, catalog,
                                                                 function, labeller->short_names));
}

const char *label_of_row(struct labeller *labeller, const struct row *row, enum sort_key key)
{
    const struct table *table = labeller->table;
    const struct catalog *catalog = table_catalog(table);
    const struct origin *origin = row_origin(table, row);
    struct buffer *text = &labeller->text;
    text->size = 0;
    switch (key) {
    case SORT_COMM:
        return catalog_text(catalog, origin->comm);
    case SORT_TRACE:
        return catalog_text(catalog, origin->trace);
    case SORT_DSO:
        return catalog_module_name(catalog, row_function(table, row)->module);
    case SORT_SRCLINE:
        return catalog_text(catalog, table->places.all.items[row->place].source_line);
    case SORT_SRCFILE:
        return catalog_text(catalog, table->places.all.items[row->place].source_file);
    case SORT_PACKAGE:
        return catalog_text(catalog, table->places.all.items[row->place].package);
    case SORT_TIME:
        buffer_add_string(text, catalog_text(catalog, origin->trace));
        text->size -= labeller->nanoseconds ? 0 : MIN(text->size, strlen("000"));
        break;
    case SORT_CPU:
        buffer_printf(text, "%.3d", origin->cpu);
        break;
    case SORT_PID:
    case SORT_TID:
        buffer_printf(text, "%7d:%s", key == SORT_PID ? origin->pid : origin->tid,
                      name_of_task(labeller, row, key));
        break;
    default:
        add_level(text, row->level);
        add_name(labeller, row_function(table, row), 16);
        add_inlined_mark(text, row_function(table, row));
    }
    return buffer_string(text);
}

const char *label_of_node(struct labeller *labeller, place_id place)
{
    const struct table *table = labeller->table;
    const struct catalog *catalog = table_catalog(table);
    const struct function *function = place_function(&table->places, place);
    labeller->text.size = 0;
    add_name(labeller, function, 1);
    if (table->options.node_key != NODE_FUNCTION && !function->unresolved &&
        function->layer != LAYER_MARKER)
        buffer_printf(&labeller->text, " %s",
                      catalog_text(catalog, table->places.all.items[place].source_line));
    else if (function->layer == LAYER_PYTHON)
        buffer_printf(&labeller->text, " (%s)", catalog_module_name(catalog, function->module));
    add_inlined_mark(&labeller->text, function);
    return buffer_string(&labeller->text);
}

const char *layer_name(enum layer layer)
{
    static const char *const names[] = {
        [LAYER_NATIVE] = "native",
        [LAYER_KERNEL] = "kernel",
        [LAYER_PYTHON] = "python",
        [LAYER_MARKER] = "marker",
    };
    return names[layer];
}
