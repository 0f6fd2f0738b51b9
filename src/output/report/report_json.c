#include "base/alloc.h"
#include "base/codec/json_writer.h"
#include "model/names/short_name.h"
#include "output/labels.h"
#include "output/quality_text.h"
#include "output/report/report.h"
#include "profile/table/neighbours.h"

static void write_symbol(struct json_writer *json, const struct report_request *request,
                         const struct function *function)
{
    SCOPED(buffer_deinit) struct buffer scratch = {0};
    json_string(json, "symbol",
                function_display_name(&scratch, &request->selection->profile->catalog, function,
                                      request->style.short_names));
    json_string(json, "layer", layer_name(function->layer));
    if (function->inlined)
        json_bool(json, "inlined", true);
}

static void write_python_path(struct json_writer *json, const struct catalog *catalog,
                              const struct function *function)
{
    if (function->layer == LAYER_PYTHON)
        json_string(json, "path",
                    catalog_text(catalog, catalog->modules.items[function->module].path));
}

static void write_key(struct json_writer *json, const struct report_request *request,
                      struct labeller *labeller, const struct row *row, enum sort_key key)
{
    const struct table *table = labeller->table;
    const struct origin *origin = row_origin(table, row);
    if (key == SORT_SYMBOL) {
        write_symbol(json, request, row_function(table, row));
    } else if (key == SORT_CPU) {
        json_signed(json, "cpu", origin->cpu);
    } else if (key == SORT_TIME) {
        json_double(json, "time", strtod(catalog_text(table_catalog(table), origin->trace), NULL));
    } else if (key == SORT_PID || key == SORT_TID) {
        json_signed(json, sort_key_name(key), key == SORT_PID ? origin->pid : origin->tid);
        json_string(json, key == SORT_PID ? "process" : "thread", name_of_task(labeller, row, key));
    } else {
        json_string(json, sort_key_name(key), label_of_row(labeller, row, key));
    }
}

static void write_totals(struct json_writer *json, struct event_totals totals)
{
    json_unsigned(json, "samples", totals.samples);
    json_unsigned(json, "period", totals.period);
}

/* Without Children the rows are fewer and in another order, but `children` keeps its meaning. */
static void write_rows(struct json_writer *json, const struct report_request *request,
                       uint32_t event)
{
    struct table_options options = request->table;
    bool by_self = !options.children;
    options.children = true;
    options.chains = false;
    options.ranking = by_self ? RANK_SELF : RANK_CHILDREN;
    SCOPED(table_deinit) struct table table;
    table_init(&table, request->selection, &options, &event, 1);
    SCOPED(labeller_deinit) struct labeller labeller = {.table = &table};
    write_totals(json, table.totals.items[0]);
    json_begin_array(json, "rows");
    vec_for_each (id, &table.order) {
        const struct row *row = &table.rows.items[*id];
        const struct amounts *amounts = row->amounts;
        double percent =
            percent_of(by_self ? amounts->self : amounts->children, table.totals.items->period);
        if (percent < request->style.percent_limit ||
            (by_self && amounts->children && !amounts->self && !amounts->samples))
            continue;
        json_begin_object(json, NULL);
        for (size_t i = 0; i < options.order.count; i++)
            write_key(json, request, &labeller, row, options.order.keys[i]);
        if (sort_order_has(&options.order, SORT_SYMBOL) ||
            sort_order_has(&options.order, SORT_DSO) ||
            sort_order_has(&options.order, SORT_SRCFILE) ||
            sort_order_has(&options.order, SORT_SRCLINE))
            write_python_path(json, table_catalog(&table), row_function(&table, row));
        json_unsigned(json, "samples", amounts->samples);
        json_unsigned(json, "self", amounts->self);
        json_unsigned(json, "children", amounts->children);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_function(struct json_writer *json, const struct report_request *request,
                           function_id id)
{
    const struct catalog *catalog = &request->selection->profile->catalog;
    json_string(json, "dso", catalog_module_name(catalog, catalog->functions.items[id].module));
    write_symbol(json, request, &catalog->functions.items[id]);
    write_python_path(json, catalog, &catalog->functions.items[id]);
}

static void write_list(struct json_writer *json, const struct report_request *request,
                       const char *key, const struct neighbour_list *list)
{
    json_begin_array(json, key);
    vec_for_each (neighbour, &list->all) {
        json_begin_object(json, NULL);
        write_function(json, request, neighbour->function);
        write_totals(json, neighbour->totals);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_neighbours(struct json_writer *json, const struct report_request *request,
                             uint32_t event)
{
    SCOPED(neighbours_deinit) neighbours_vec found = {0};
    neighbours_find(&found, request->selection, event, request->functions);
    write_totals(json, selection_totals(request->selection, event));
    json_begin_array(json, "rows");
    vec_for_each (neighbours, &found) {
        json_begin_object(json, NULL);
        write_function(json, request, neighbours->function);
        json_unsigned(json, "samples", neighbours->self.samples);
        json_unsigned(json, "self", neighbours->self.period);
        json_unsigned(json, "children", neighbours->children.period);
        if (request->callers)
            write_list(json, request, "callers", &neighbours->callers);
        if (request->callees)
            write_list(json, request, "callees", &neighbours->callees);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_event(struct json_writer *json, const struct report_request *request, uint32_t id)
{
    const struct catalog *catalog = &request->selection->profile->catalog;
    const struct event *event = &catalog->events.items[id];
    json_begin_object(json, NULL);
    json_string(json, "name", catalog_event_name(catalog, id));
    json_string(json, "unit", catalog_event_unit(catalog, id));
    if (count_reports(catalog) > 1)
        json_unsigned(json, "report", event->report + 1);
    if (event->only_shares)
        json_bool(json, "only_shares", true);
    if (!(catalog->content & HAS_SAMPLE_COUNTS) && catalog->frames.count)
        json_bool(json, "samples_estimated", true);
    (request->functions ? write_neighbours : write_rows)(json, request, id);
    json_end_object(json);
}

void report_write_json(struct buffer *out, const struct report_request *request)
{
    const struct catalog *catalog = &request->selection->profile->catalog;
    struct json_writer json = json_begin_document(out);
    json_begin_array(&json, "events");
    vec_for_each (section, request->sections)
        vec_for_each (event, &section->events)
            write_event(&json, request, *event);
    json_end_array(&json);
    struct quality quality = quality_of(request->selection, NO_ID);
    quality_write_json(&json, "quality", &quality, catalog);
    json_end_document(&json);
}
