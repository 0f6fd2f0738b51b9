/* The order of a table's rows, with ties broken as perf breaks them. */
#include "profile/table/table.h"

static int compare_texts(const struct catalog *catalog, string_id left, string_id right)
{
    return left == right ? 0 : strcmp(catalog_text(catalog, left), catalog_text(catalog, right));
}

/* What has no name comes last. */
static int compare_code(const struct table *table, enum sort_key key, const struct row *left_row,
                        const struct row *right_row)
{
    const struct catalog *catalog = table_catalog(table);
    const struct place *left = &table->places.all.items[left_row->place];
    const struct place *right = &table->places.all.items[right_row->place];
    if (key == SORT_SYMBOL) {
        const struct function *first = catalog_function_of(catalog, left->frame);
        const struct function *second = catalog_function_of(catalog, right->frame);
        if (first->unresolved != second->unresolved)
            return first->unresolved - second->unresolved;
        return compare_texts(catalog, first->name, second->name);
    }
    if (key == SORT_SRCLINE)
        return compare_texts(catalog, left->source_line, right->source_line);
    if (key == SORT_PACKAGE)
        return compare_texts(catalog, left->package, right->package);
    if (key == SORT_SRCFILE)
        return compare_texts(catalog, left->source_file, right->source_file);
    if (!left->level != !right->level)
        return !left->level - !right->level;
    return compare_texts(catalog,
                         catalog->modules.items[row_function(table, left_row)->module].name,
                         catalog->modules.items[row_function(table, right_row)->module].name);
}

int table_compare_by_key(const struct table *table, enum sort_key key, const struct row *left_row,
                         const struct row *right_row)
{
    const struct origin *left = row_origin(table, left_row);
    const struct origin *right = row_origin(table, right_row);
    switch (key) {
    case SORT_COMM:
        return compare_texts(table_catalog(table), left->comm, right->comm);
    case SORT_TRACE:
        return compare_texts(table_catalog(table), left->trace, right->trace);
    case SORT_TIME:
        return strverscmp(catalog_text(table_catalog(table), left->trace),
                          catalog_text(table_catalog(table), right->trace));
    case SORT_PID:
        return COMPARE(left->pid, right->pid);
    case SORT_TID:
        return COMPARE(left->tid, right->tid);
    case SORT_CPU:
        return COMPARE(left->cpu, right->cpu);
    default:
        return compare_code(table, key, left_row, right_row);
    }
}

/* Of two rows with equal Children, the caller stands above the callee. */
static int compare_children(const struct table *table, const struct row *left,
                            const struct row *right)
{
    int order = COMPARE(right->amounts->children, left->amounts->children);
    if (order || !table->options.chains)
        return order;
    order = COMPARE(left->depth, right->depth);
    return table->options.chain_order == ORDER_CALLER ? -order : order;
}

/* Stray samples outside own code would push the hot functions of libraries off the first screen. */
static uint64_t ranked_cost(const struct table *table, const struct row *row)
{
    uint64_t cost = row->amounts->cost;
    bool is_stray = cost < table->totals.items->period / 100;
    return cost && is_stray && !place_is_own(table, row->place) ? 0 : cost;
}

static int compare_by_column(const struct table *table, unsigned column, const struct row *left,
                             const struct row *right)
{
    if (column < SORT_KEY_COUNT)
        return table_compare_by_key(table, column, left, right);
    if (column == FIGURE_CHILDREN)
        return compare_children(table, left, right);
    return COMPARE(amount_in_column(right->amounts, column),
                   amount_in_column(left->amounts, column));
}

static int compare_rows(const void *left_id, const void *right_id, void *context)
{
    const struct table *table = context;
    const struct row *left = &table->rows.items[*(const uint32_t *)left_id];
    const struct row *right = &table->rows.items[*(const uint32_t *)right_id];
    for (size_t i = 0; i < table->options.ranks.count; i++) {
        int order = compare_by_column(table, table->options.ranks.items[i], left, right);
        if (order)
            return order;
    }
    int order = table->ranking == RANK_CHILDREN
                    ? compare_children(table, left, right)
                    : COMPARE(ranked_cost(table, right), ranked_cost(table, left));
    for (size_t member = 0; !order && member < table->events.count; member++)
        order = COMPARE(right->amounts[member].self, left->amounts[member].self);
    if (!order && table->options.children)
        order = COMPARE(right->amounts->children, left->amounts->children);
    for (size_t i = 0; !order && i < table->options.order.count; i++)
        order = table_compare_by_key(table, table->options.order.keys[i], left, right);
    return order ? order : COMPARE(left, right);
}

void table_sort(struct table *table)
{
    table->ranking = table->options.children ? table->options.ranking : RANK_SELF;
    bool cost_differs = false;
    vec_for_each (row, &table->rows)
        cost_differs |= row->amounts->cost != row->amounts->self;
    if (table->ranking == RANK_COST && !cost_differs)
        table->ranking = RANK_SELF;
    for (uint32_t id = 0; id < table->rows.count; id++)
        if (!table->rows.items[id].hidden)
            vec_push(&table->order, id);
    vec_sort_with(&table->order, compare_rows, table);
}
