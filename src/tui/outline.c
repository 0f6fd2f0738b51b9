#include "tui/outline.h"

#include "base/alloc.h"
#include "base/text.h"

/* Opening everything leaves closed what is below this share of the whole, or of the opened line. */
#define LEAST_OPENED_SHARE 0.005
/* It opens no rows after so many lines, since each frame of a deep stack is a row with the rest. */
#define MOST_OPENED_LINES 250000

void outline_deinit(struct outline *outline)
{
    outline_forget_table(outline);
    vec_deinit(&outline->lines);
    map_deinit(&outline->folds);
}

void outline_forget_table(struct outline *outline)
{
    call_tree_deinit(&outline->tree);
    outline->lines.count = 0;
}

void outline_fold(struct outline *outline, const struct outline_line *line, enum fold fold)
{
    map_insert(&outline->folds, line->key)->value = fold;
}

void outline_fold_all(struct outline *outline, bool open)
{
    map_deinit(&outline->folds);
    outline->all_open = open;
}

static uint64_t hash_text(uint64_t hash, const struct catalog *catalog, string_id text)
{
    return hash_pair(
        hash, hash_bytes(catalog_text(catalog, text), string_length(&catalog->strings, text)));
}

static uint64_t key_of_place(uint64_t hash, const struct table *table, place_id place)
{
    const struct catalog *catalog = table_catalog(table);
    const struct function *function = place_function(&table->places, place);
    hash = hash_text(hash + function->identity + function->inlined, catalog, function->name);
    hash = hash_text(hash, catalog, catalog->modules.items[function->module].path);
    return hash_text(hash, catalog, table->places.all.items[place].source_line);
}

static uint64_t key_of_row(struct labeller *labeller, const struct row *row)
{
    const struct table *table = labeller->table;
    uint64_t hash = table->options.chain_order;
    for (size_t i = 0; i < table->options.order.count; i++) {
        enum sort_key key = table->options.order.keys[i];
        const char *label = key == SORT_SYMBOL ? NULL : label_of_row(labeller, row, key);
        hash = label ? hash_pair(hash, hash_bytes(label, strlen(label)))
                     : key_of_place(hash, table, row->place);
    }
    return hash;
}

/* Folders count only if the text has a slash: every library's path holds "lib" or "python". */
static bool is_in_file(const struct catalog *catalog, const struct function *function,
                       const char *search)
{
    const char *source = catalog_text(catalog, function->file);
    if (strcasestr(catalog_module_name(catalog, function->module), search) ||
        strcasestr(text_base_name(source), search))
        return true;
    return strchr(search, '/') &&
           (strcasestr(source, search) ||
            strcasestr(catalog_text(catalog, catalog->modules.items[function->module].path),
                       search));
}

static bool matches(struct labeller *labeller, const struct row *row, const char *search)
{
    const struct sort_order *order = &labeller->table->options.order;
    if (!*search)
        return true;
    if (sort_order_has(order, SORT_SYMBOL))
        return strcasestr(label_of_row(labeller, row, SORT_SYMBOL), search) ||
               is_in_file(table_catalog(labeller->table), row_function(labeller->table, row),
                          search);
    for (size_t i = 0; i < order->count; i++)
        if (strcasestr(label_of_row(labeller, row, order->keys[i]), search))
            return true;
    return false;
}

/* An open line whose children are being listed. */
struct parent {
    struct outline_line line;
    struct call_level level;
    size_t next;
    uint64_t least_opened; /* children of this weight are open unless the user closed them */
};

static enum fold fold_of(const struct outline *outline, uint64_t key, bool is_open_by_default)
{
    const struct map_entry *chosen = map_find(&outline->folds, key);
    return chosen ? (enum fold)chosen->value : is_open_by_default ? FOLD_OPEN : FOLD_CLOSED;
}

static uint64_t least_opened_under(const struct outline_line *line, uint64_t inherited)
{
    return line->fold == FOLD_ALL_OPEN ? (uint64_t)(line->amounts.children * LEAST_OPENED_SHARE)
                                       : inherited;
}

static struct parent next_child(struct outline *outline, struct parent *parent)
{
    const struct call_node *node = &parent->level.nodes.items[parent->next++];
    bool is_alone = parent->level.nodes.count == 1;
    bool branches = !is_alone || !parent->line.depth;
    struct parent child = {0};
    call_tree_children(&outline->tree, node, 0, &child.level);
    bool has_self = outline->tree.table->options.chain_order == ORDER_CALLER;
    child.line = (struct outline_line){
        .key = key_of_place(parent->line.key, outline->tree.table, node->place),
        .row = parent->line.row,
        .place = node->place,
        .depth = parent->line.depth + 1,
        .amounts = {.self = has_self ? child.level.own_period : 0,
                    .children = node->period,
                    .samples = has_self ? child.level.own_samples : node->samples},
        .indent = parent->line.indent + branches,
        .guides = branches ? parent->line.guides << 1 | (parent->next < parent->level.nodes.count)
                           : parent->line.guides,
        .branches = branches,
    };
    if (child.level.nodes.count)
        child.line.fold =
            fold_of(outline, child.line.key, is_alone || node->period >= parent->least_opened);
    child.least_opened = least_opened_under(&child.line, parent->least_opened);
    return child;
}

/* A graph starts with the row's own function, which the row shows already. */
static void find_top_level(struct outline *outline, const struct outline_line *line,
                           struct call_level *level)
{
    const struct table *table = outline->tree.table;
    const struct place *places = table->places.all.items;
    struct call_node root = call_tree_root(&outline->tree, line->row);
    call_tree_children(&outline->tree, &root, 0, level);
    if (level->nodes.count != 1 ||
        places[level->nodes.items->place].node != places[line->place].node ||
        !sort_order_has(&table->options.order, SORT_SYMBOL))
        return;
    SCOPED(call_level_deinit) struct call_level above = *level;
    *level = (struct call_level){0};
    call_tree_children(&outline->tree, above.nodes.items, 0, level);
}

/* Stacks can be too deep to walk by recursion. */
static void add_graph(struct outline *outline, struct outline_line row_line, uint64_t least_opened)
{
    SCOPED(vec_deinit) VEC(struct parent) parents = {0};
    vec_push(&parents,
             (struct parent){.line = row_line,
                             .least_opened = least_opened_under(&row_line, least_opened)});
    find_top_level(outline, &row_line, &parents.items->level);
    while (parents.count) {
        struct parent *parent = vec_last(&parents);
        if (parent->next == parent->level.nodes.count) {
            call_level_deinit(&parent->level);
            parents.count--;
            continue;
        }
        struct parent child = next_child(outline, parent);
        vec_push(&outline->lines, child.line);
        if (child.line.fold >= FOLD_OPEN)
            vec_push(&parents, child);
        else
            call_level_deinit(&child.level);
    }
}

static bool has_graph(const struct table *table, const struct row *row)
{
    const struct table_options *options = &table->options;
    bool lists_callees = options->chain_order == ORDER_CALLER && options->children &&
                         sort_order_has(&options->order, SORT_SYMBOL);
    return options->chains && (!lists_callees || row->amounts->children > row->amounts->self);
}

void outline_build(struct outline *outline, struct table *table, struct labeller *labeller,
                   struct outline_choice choice)
{
    uint64_t total = table->totals.items[0].period;
    uint64_t least_opened = outline->all_open ? (uint64_t)(total * LEAST_OPENED_SHARE) : UINT64_MAX;
    outline->lines.count = 0;
    vec_for_each (id, &table->order) {
        const struct row *row = &table->rows.items[*id];
        if (percent_of(row_weight(table, row), total) < choice.percent_limit ||
            !matches(labeller, row, choice.search))
            continue;
        struct outline_line line = {.key = key_of_row(labeller, row),
                                    .row = *id,
                                    .place = row->place,
                                    .amounts = *row->amounts};
        if (has_graph(table, row))
            line.fold = fold_of(outline, line.key,
                                row_weight(table, row) >= least_opened &&
                                    outline->lines.count < MOST_OPENED_LINES);
        vec_push(&outline->lines, line);
        if (line.fold < FOLD_OPEN)
            continue;
        if (!outline->tree.table)
            call_tree_init(&outline->tree, table, 0);
        add_graph(outline, line, least_opened);
    }
}
