#include "base/alloc.h"
#include "base/escape.h"
#include "output/report/report.h"
#include "output/report/report_graph.h"
#include "output/report/report_heading.h"

enum { ADDRESS_WIDTH = 16, LEVEL_INDENT = 3 };

enum { COLUMN_EXTRA = FIGURE_END };

struct column {
    const char *title;
    size_t width;
    unsigned kind; /* a sort key, a figure or COLUMN_EXTRA */
};

static bool is_figure(unsigned kind)
{
    return kind >= SORT_KEY_COUNT && kind < FIGURE_END;
}

struct text_table {
    struct buffer *out;
    const struct report_style *style;
    struct table table;
    struct labeller labeller;
    struct graph_writer graphs;
    VEC(struct column) columns;
    struct buffer cell;
};

static void text_table_deinit(struct text_table *text)
{
    graph_writer_deinit(&text->graphs);
    labeller_deinit(&text->labeller);
    table_deinit(&text->table);
    vec_deinit(&text->columns);
    buffer_deinit(&text->cell);
}

/* The one name that a filter leaves in the key's column, or NULL. */
static const char *sole_value(const struct filter *filter, enum sort_key key)
{
    const char *list = key == SORT_COMM     ? filter->comms
                       : key == SORT_DSO    ? filter->dsos
                       : key == SORT_SYMBOL ? filter->symbols
                                            : NULL;
    return list && !strchr(list, ',') ? list : NULL;
}

/* perf moves such a column into the heading, unless that would leave none. */
static bool is_elided(const struct report_request *request, enum sort_key key)
{
    const struct sort_order *order = &request->table.order;
    bool leaves_one = false;
    for (size_t i = 0; i < order->count; i++)
        leaves_one |= !sole_value(request->selection->filter, order->keys[i]);
    return request->style.policies.bare_text && leaves_one &&
           sole_value(request->selection->filter, key);
}

static bool passes_limit(const struct text_table *text, const struct row *row)
{
    return percent_of(row_weight(&text->table, row), text->table.totals.items[0].period) >=
           text->style->percent_limit;
}

/* `id` points into the table's order. */
static bool is_shown(const struct text_table *text, const uint32_t *id)
{
    const struct row *row = &text->table.rows.items[*id];
    if (text->style->row_limit && (size_t)(id - text->table.order.items) >= text->style->row_limit)
        return false;
    return passes_limit(text, row);
}

static size_t width_of_key(struct text_table *text, enum sort_key key)
{
    size_t width = strlen(sort_key_title(key));
    bool bare_text = text->style->policies.bare_text;
    if (bare_text && key == SORT_TIME)
        width = strlen(text->labeller.nanoseconds ? "123456.123456789" : "12345.123456");
    vec_for_each (id, &text->table.order) {
        const struct row *row = &text->table.rows.items[*id];
        if (!bare_text && !is_shown(text, id))
            continue;
        size_t needed = escaped_width(label_of_row(&text->labeller, row, key));
        if (bare_text && key == SORT_DSO && row_function(&text->table, row)->unresolved)
            needed = MAX(needed, ADDRESS_WIDTH);
        width = MAX(width, needed);
    }
    return width;
}

static struct column_list list_columns(const struct text_table *text)
{
    const struct report_style *style = text->style;
    const struct table_options *options = &text->table.options;
    struct column_list list = {0};
    if (!style->has_only_fields) {
        if (options->children)
            column_list_add(&list, FIGURE_CHILDREN);
        column_list_add(&list, FIGURE_SELF);
        if (style->show_samples)
            column_list_add(&list, FIGURE_SAMPLES);
        if (style->show_period)
            column_list_add(&list, FIGURE_PERIOD);
    }
    for (size_t i = 0; i < style->fields.count; i++)
        if (style->fields.items[i] != FIGURE_CHILDREN || options->children)
            column_list_add(&list, style->fields.items[i]);
    for (size_t i = 0; i < options->order.count; i++)
        column_list_add(&list, options->order.keys[i]);
    return list;
}

static struct column column_of(struct text_table *text, unsigned kind)
{
    static const char *const titles[] = {"Children", "Overhead", "Samples", "Period"};
    if (!is_figure(kind))
        return (struct column){
            .title = sort_key_title(kind), .width = width_of_key(text, kind), .kind = kind};
    bool is_self =
        kind == FIGURE_SELF && text->table.options.children && !text->style->has_only_fields;
    return (struct column){.title = is_self ? "Self" : titles[kind - FIGURE_CHILDREN],
                           .width = (kind <= FIGURE_SELF ? PERCENT_WIDTH : COUNT_WIDTH) *
                                    text->table.events.count,
                           .kind = kind};
}

static void choose_columns(struct text_table *text, const struct report_request *request)
{
    struct column_list list = list_columns(text);
    for (size_t i = 0; i < list.count; i++)
        if (is_figure(list.items[i]) || text->style->is_hierarchy ||
            !is_elided(request, list.items[i]))
            vec_push(&text->columns, column_of(text, list.items[i]));
    const struct extra_column *extra = text->style->extra;
    if (extra)
        vec_push(&text->columns, (struct column){.title = extra->title,
                                                 .width = strlen(extra->title),
                                                 .kind = COLUMN_EXTRA});
    struct column *last = vec_last(&text->columns);
    if (!text->style->policies.bare_text)
        last->width = MIN(last->width, LONGEST_RULE);
}

static const char *gap_before(const struct text_table *text, const struct column *column,
                              const char *start)
{
    if (column == text->columns.items)
        return start;
    return text->style->separator ? text->style->separator : "  ";
}

static void write_titles(struct text_table *text)
{
    vec_for_each (column, &text->columns)
        buffer_printf(text->out, is_figure(column->kind) ? "%s%*s" : "%s%-*s",
                      gap_before(text, column, "# "), (int)column->width, column->title);
    buffer_add_char(text->out, '\n');
    if (text->style->separator)
        return;
    vec_for_each (column, &text->columns) {
        buffer_add_string(text->out, gap_before(text, column, "# "));
        buffer_add_repeated(text->out, '.', column->width);
    }
    buffer_add_string(text->out, "\n#\n");
}

/* Each add_..._cell fills `cell`, and returns the columns that it takes on a terminal. */
static size_t add_figure_cell(struct text_table *text, const struct row *row, enum figure figure)
{
    const struct report_style *style = text->style;
    for (size_t member = 0; member < text->table.events.count; member++) {
        uint64_t value = amount_in_column(&row->amounts[member], figure);
        buffer_add_char(&text->cell, ' ');
        if (figure <= FIGURE_SELF)
            add_percent(&text->cell, percent_of(value, text->table.totals.items[member].period),
                        style->separator ? 0 : PERCENT_WIDTH - 1,
                        style->colour && !style->separator);
        else
            buffer_add_decimal(&text->cell, value, style->separator ? 0 : COUNT_WIDTH - 1);
    }
    return text->cell.size;
}

static size_t add_key_cell(struct text_table *text, const struct row *row, enum sort_key key)
{
    const char *label = label_of_row(&text->labeller, row, key);
    add_name_cell(&text->cell, label, text->style->separator);
    return escaped_width(label);
}

static size_t add_cell(struct text_table *text, const struct row *row, const struct column *column)
{
    text->cell.size = 0;
    if (is_figure(column->kind))
        return add_figure_cell(text, row, column->kind);
    if (column->kind < SORT_KEY_COUNT)
        return add_key_cell(text, row, column->kind);
    text->style->extra->write(text->style->extra->context, &text->cell, &text->table, row);
    return text->cell.size;
}

static void write_row(struct text_table *text, const struct row *row)
{
    vec_for_each (column, &text->columns) {
        size_t width = add_cell(text, row, column);
        buffer_add_string(text->out, gap_before(text, column, text->style->separator ? "" : "  "));
        buffer_add(text->out, text->cell.data, text->cell.size);
        if (column != vec_last(&text->columns) && width < column->width)
            buffer_add_repeated(text->out, ' ', column->width - width);
    }
    buffer_add_char(text->out, '\n');
}

static void write_rows(struct text_table *text)
{
    vec_for_each (id, &text->table.order) {
        if (!is_shown(text, id))
            continue;
        write_row(text, &text->table.rows.items[*id]);
        if (text->table.options.chains)
            graph_write(&text->graphs, *id);
    }
}

/* In a hierarchy the figures come first, and then one column for each level. */
static size_t count_figures(const struct text_table *text)
{
    size_t count = 0;
    while (is_figure(text->columns.items[count].kind))
        count++;
    return count;
}

static void write_hierarchy_titles(struct text_table *text)
{
    const char *separator = text->style->separator;
    size_t figures = count_figures(text);
    size_t levels = text->table.options.order.count;
    SCOPED(buffer_deinit) struct buffer titles = {0};
    size_t keys_width = 0;
    for (size_t level = 0; level < levels; level++) {
        const struct column *column = &text->columns.items[figures + level];
        buffer_printf(&titles, "%s%s", level ? " / " : "",
                      column->title + strspn(column->title, " "));
        keys_width = MAX(keys_width, level * LEVEL_INDENT + column->width);
    }
    size_t width = separator ? 0 : (levels - 1) * LEVEL_INDENT;
    buffer_printf(text->out, "# %*s", (int)width, "");
    for (size_t i = 0; i < figures; i++) {
        const struct column *column = &text->columns.items[i];
        buffer_printf(text->out, "%*s%s", (int)column->width, column->title, separator ?: "  ");
        width += column->width + (i ? 2 : 0);
    }
    buffer_printf(text->out, "%s\n# ", buffer_string(&titles));
    buffer_add_repeated(text->out, '.', width);
    buffer_add_string(text->out, separator ?: "  ");
    buffer_add_repeated(text->out, '.', MAX(keys_width, titles.size));
    buffer_add_string(text->out, "\n#\n");
}

static void write_level_row(struct text_table *text, const struct row *row, size_t level)
{
    const char *separator = text->style->separator;
    size_t figures = count_figures(text);
    buffer_add_repeated(text->out, ' ', level * LEVEL_INDENT);
    for (size_t i = 0; i < figures; i++) {
        add_cell(text, row, &text->columns.items[i]);
        buffer_printf(text->out, "%s%-*s",
                      !separator ? "  "
                      : i        ? separator
                                 : "",
                      (int)text->columns.items[i].width, buffer_string(&text->cell));
    }
    if (!separator)
        buffer_add_repeated(text->out, ' ', (text->table.options.order.count - 1) * LEVEL_INDENT);
    add_cell(text, row, &text->columns.items[figures + level]);
    const char *name = buffer_string(&text->cell);
    buffer_printf(text->out, "%s%s\n", separator ?: "  ", name + strspn(name, " "));
}

/* The rows that agree in the keys down to some level, and one that stands for their sum. */
struct row_group {
    struct row sum;
    u32_vec ids;
};

struct level_order {
    const struct table *table;
    enum sort_key key;
};

static int compare_groups(const void *left_group, const void *right_group, void *context)
{
    const struct level_order *order = context;
    const struct row *left = &((const struct row_group *)left_group)->sum;
    const struct row *right = &((const struct row_group *)right_group)->sum;
    return COMPARE(right->amounts->self, left->amounts->self)
               ?: table_compare_by_key(order->table, order->key, left, right);
}

static void write_level(struct text_table *text, const u32_vec *ids, size_t level)
{
    struct table *table = &text->table;
    struct level_order order = {.table = table, .key = table->options.order.keys[level]};
    bool is_last = level + 1 == table->options.order.count;
    SCOPED(vec_deinit) VEC(struct row_group) groups = {0};
    SCOPED(string_table_deinit) struct string_table labels = {0};
    SCOPED(map_deinit) struct map group_plus_one = {0};
    vec_for_each (id, ids) {
        const struct row *row = &table->rows.items[*id];
        struct map_entry *known = map_insert(
            &group_plus_one,
            is_last ? *id : string_intern(&labels, label_of_row(&text->labeller, row, order.key)));
        if (!known->value) {
            vec_push(&groups, (struct row_group){.sum = *row});
            vec_last(&groups)->sum.amounts =
                arena_alloc(&table->arena, table->events.count * sizeof *row->amounts);
            known->value = groups.count;
        }
        struct row_group *group = &groups.items[known->value - 1];
        vec_push(&group->ids, *id);
        for (size_t member = 0; member < table->events.count; member++) {
            group->sum.amounts[member].self += row->amounts[member].self;
            group->sum.amounts[member].samples += row->amounts[member].samples;
        }
    }
    vec_sort_with(&groups, compare_groups, &order);
    vec_for_each (group, &groups) {
        if (passes_limit(text, &group->sum)) {
            write_level_row(text, &group->sum, level);
            if (!is_last)
                write_level(text, &group->ids, level + 1);
            else if (table->options.chains)
                graph_write(&text->graphs, *group->ids.items);
        } else if (level && group == groups.items) {
            size_t indent = (table->options.order.count + level - 1) * LEVEL_INDENT + 2;
            for (size_t i = 0; i < count_figures(text); i++)
                indent += text->columns.items[i].width + 2;
            buffer_printf(text->out, "%*sno entry >= %.2f%%\n", (int)indent, "",
                          text->style->percent_limit);
        }
        vec_deinit(&group->ids);
    }
}

static void write_section(struct buffer *out, const struct report_request *request,
                          const struct section *section)
{
    const struct report_style *style = &request->style;
    SCOPED(text_table_deinit) struct text_table text = {.out = out, .style = style};
    struct table_options options = request->table;
    options.chains &= event_has_callers(request->selection->profile, section->events.items[0]);
    table_init(&text.table, request->selection, &options, section->events.items,
               section->events.count);
    text.labeller = (struct labeller){
        .table = &text.table, .short_names = style->short_names, .nanoseconds = style->nanoseconds};
    if (options.chains)
        graph_writer_init(&text.graphs, out, &text.table, style, &text.labeller);
    choose_columns(&text, request);
    if (!style->quiet) {
        report_write_heading(out, request->selection, section, text.table.totals.items,
                             style->policies.bare_text);
        (style->is_hierarchy ? write_hierarchy_titles : write_titles)(&text);
    }
    if (style->is_hierarchy)
        write_level(&text, &text.table.order, 0);
    else
        write_rows(&text);
    buffer_add_string(out, "\n\n");
}

static void write_elided(struct buffer *out, const struct report_request *request)
{
    for (size_t i = 0; i < request->table.order.count; i++) {
        enum sort_key key = request->table.order.keys[i];
        if (!is_elided(request, key))
            continue;
        buffer_printf(out, "# %s: ", sort_key_name(key));
        escape_plain(out, sole_value(request->selection->filter, key));
        buffer_add_char(out, '\n');
    }
}

void report_write_text(struct buffer *out, const struct report_request *request)
{
    const struct catalog *catalog = &request->selection->profile->catalog;
    bool quiet = request->style.quiet;
    uint32_t reports = count_reports(catalog);
    if (!quiet) {
        write_elided(out, request);
        report_write_lost(out, catalog);
    }
    uint32_t report = NO_ID;
    vec_for_each (section, request->sections) {
        uint32_t own = catalog->events.items[section->events.items[0]].report;
        if (own != report && reports > 1 && !quiet && !request->style.policies.bare_text)
            buffer_printf(out, "# Report %u of %u\n#\n", own + 1, reports);
        report = own;
        write_section(out, request, section);
    }
}
