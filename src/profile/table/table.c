#include "profile/table/table.h"

#include "base/alloc.h"

/* A path's key is these, then its places. */
enum { KEY_ORIGIN, KEY_MEMBER, KEY_LEAF, KEY_PLACES };

void table_deinit(struct table *table)
{
    vec_deinit(&table->events);
    vec_deinit(&table->totals);
    vec_deinit(&table->rows);
    vec_deinit(&table->order);
    places_deinit(&table->places);
    vec_deinit(&table->paths);
    stack_table_deinit(&table->origins);
    stack_table_deinit(&table->path_keys);
    map_deinit(&table->row_index);
    vec_deinit(&table->recent_rows);
    arena_deinit(&table->arena);
    *table = (struct table){0};
}

static uint32_t origin_of(struct table *table, const struct profile_key *key)
{
    const struct sort_order *order = &table->options.order;
    /* perf's pid is the thread's id. */
    int32_t pid = table->options.raw_rows ? key->tid : key->pid;
    struct origin origin = {
        .comm = sort_order_has(order, SORT_COMM) ? key->comm : 0,
        .trace =
            sort_order_has(order, SORT_TRACE) || sort_order_has(order, SORT_TIME) ? key->trace : 0,
        .pid = sort_order_has(order, SORT_PID) ? pid : 0,
        .tid = sort_order_has(order, SORT_TID) ? key->tid : 0,
        .cpu = sort_order_has(order, SORT_CPU) ? key->cpu : 0,
    };
    return stack_intern(&table->origins, (const uint32_t *)&origin,
                        sizeof origin / sizeof(uint32_t));
}

static void make_path_key(struct table *table, const struct profile_entry *entry, uint32_t member,
                          u32_vec *key)
{
    struct selection *selection = table->selection;
    struct viewed_stack shown =
        frame_view_apply(&selection->view, entry->key.stack, entry->key.leaf);
    struct stack stack = stack_at(&selection->profile->catalog.stacks, shown.stack);
    size_t depth = table->options.children || table->options.chains ? stack.depth : 0;
    if (depth && selection->filter->root.name)
        depth = filter_root_depth(selection->filter, table_catalog(table), stack) ?: depth;
    if (depth && table->options.max_stack)
        depth =
            MIN(depth, catalog_depth_within(table_catalog(table), stack, table->options.max_stack));
    vec_reserve(key, KEY_PLACES + depth);
    key->count = KEY_PLACES + depth;
    key->items[KEY_ORIGIN] = origin_of(table, &entry->key);
    key->items[KEY_MEMBER] = member;
    key->items[KEY_LEAF] = places_of_leaf(&table->places, shown.leaf, stack.frames[0]);
    bool root_first = table->options.chain_order == ORDER_CALLER;
    for (size_t at = 0; at < depth; at++)
        key->items[KEY_PLACES + (root_first ? depth - 1 - at : at)] =
            places_of(&table->places, stack.frames[at]);
}

static void add_entry(struct table *table, const struct profile_entry *entry, uint32_t member,
                      u32_vec *key)
{
    const struct filter *filter = table->selection->filter;
    if (filter->no_idle && entry_is_idle(table_catalog(table), &entry->key))
        return;
    bool hidden = !filter_keeps_thread(filter, table_catalog(table), &entry->key);
    if (hidden && !table->options.raw_rows)
        return;
    make_path_key(table, entry, member, key);
    stack_id id = stack_intern(&table->path_keys, key->items, key->count);
    if (id == table->paths.count) {
        const uint32_t *kept = stack_at(&table->path_keys, id).frames;
        vec_push(&table->paths, (struct path){.places = kept + KEY_PLACES,
                                              .depth = key->count - KEY_PLACES,
                                              .origin = kept[KEY_ORIGIN],
                                              .member = member,
                                              .leaf = kept[KEY_LEAF],
                                              .first_tid = entry->key.tid,
                                              .hidden = hidden});
    }
    table->paths.items[id].period += entry->period;
    table->paths.items[id].samples += entry->samples;
    table->paths.items[id].inherited += entry->inherited;
}

static void gather_paths(struct table *table)
{
    const struct profile *profile = table->selection->profile;
    SCOPED(vec_deinit) u32_vec member_plus_one = {0};
    SCOPED(vec_deinit) u32_vec key = {0};
    vec_extend_to(&member_plus_one, profile->catalog.events.count);
    for (size_t member = 0; member < table->events.count; member++)
        member_plus_one.items[table->events.items[member]] = member + 1;
    vec_for_each (entry, &profile->entries)
        if (member_plus_one.items[entry->key.event])
            add_entry(table, entry, member_plus_one.items[entry->key.event] - 1, &key);
}

uint32_t table_find_row(struct table *table, uint32_t origin, place_id id)
{
    const struct place *place = &table->places.all.items[id];
    if (!place->passes_filter && !table->options.raw_rows)
        return NO_ID;
    uint64_t *recent = &table->recent_rows.items[place->row_part];
    if (*recent >> 32 != origin + 1) {
        const struct map_entry *known =
            map_find(&table->row_index, map_key_of(origin, place->row_part));
        if (!known)
            return NO_ID;
        *recent = map_key_of(origin + 1, known->value);
    }
    return (uint32_t)*recent;
}

/* The state of counting one path. */
struct visit {
    const struct path *path;
    uint32_t mark;
    char level;
};

/*
 * corecut filters each frame by its own library and name. perf keeps or hides a whole row by the
 * first sample that reaches it, and marks an unmapped address as it did the frame before.
 */
static struct row *add_row(struct table *table, const struct visit *visit, place_id id)
{
    const struct place *places = table->places.all.items;
    const struct path *path = visit->path;
    bool raw_rows = table->options.raw_rows;
    if (!places[id].passes_filter && !raw_rows)
        return NULL;
    const struct function *function = place_function(&table->places, id);
    struct row row = {
        .amounts = arena_alloc(&table->arena, table->events.count * sizeof *row.amounts),
        .origin = path->origin,
        .place = id,
        .first_tid = path->first_tid,
        .level = raw_rows && function_is_unmapped(table_catalog(table), function)
                     ? visit->level
                     : function_level(function),
        .hidden = raw_rows && (path->hidden || !places[path->leaf].passes_filter),
    };
    const char *part = table->options.symbol_part;
    if (part)
        row.hidden |= (raw_rows && function->unresolved) ||
                      !strstr(catalog_text(table_catalog(table), function->name), part);
    map_insert(&table->row_index, map_key_of(path->origin, places[id].row_part))->value =
        table->rows.count;
    vec_push(&table->rows, row);
    return vec_last(&table->rows);
}

/* Returns the row if this is the path's first visit to it. */
static struct row *count_for_row(struct table *table, const struct visit *visit, place_id place,
                                 uint32_t depth)
{
    const struct path *path = visit->path;
    uint32_t id = table_find_row(table, path->origin, place);
    struct row *row = id == NO_ID ? add_row(table, visit, place) : &table->rows.items[id];
    if (row && table->places.merges_inlined && row_function(table, row)->inlined &&
        !place_function(&table->places, place)->inlined)
        row->place = place;
    if (!row || row->last_path == visit->mark)
        return NULL;
    row->last_path = visit->mark;
    row->amounts[path->member].children += path->period + path->inherited;
    if (!path->member)
        row->depth = MAX(row->depth, depth);
    return row;
}

/* Where the filters hide the own function, the leaf keeps the cost: a library then shows its Self.
 */
static void charge_cost(struct table *table, const struct path *path)
{
    bool root_first = table->options.chain_order == ORDER_CALLER;
    uint32_t row = NO_ID;
    for (uint32_t at = 0; at < path->depth; at++) {
        place_id place = path->places[root_first ? path->depth - 1 - at : at];
        if (place_is_own(table, place)) {
            row = table_find_row(table, path->origin, place);
            break;
        }
    }
    if (row == NO_ID)
        row = table_find_row(table, path->origin, path->leaf);
    if (row != NO_ID)
        table->rows.items[row].amounts[path->member].cost += path->period;
}

static void count_path(struct table *table, const struct path *path, uint32_t mark)
{
    struct visit visit = {.path = path,
                          .mark = mark,
                          .level = function_level(place_function(&table->places, path->leaf))};
    uint32_t own_depth = table->options.raw_rows ? path->depth : 1;
    struct row *own = count_for_row(table, &visit, path->leaf, own_depth);
    if (own) {
        own->amounts[path->member].self += path->period;
        own->amounts[path->member].samples += path->samples;
    }
    for (uint32_t at = 0; table->options.children && at < path->depth; at++) {
        count_for_row(table, &visit, path->places[at], path->depth - at);
        char level = table->places.all.items[path->places[at]].level;
        visit.level = level ? level : visit.level;
    }
    if (table->options.children && table->options.ranking == RANK_COST)
        charge_cost(table, path);
}

static void total_shown_rows(struct table *table)
{
    for (size_t member = 0; member < table->events.count; member++) {
        struct event_totals *totals = &table->totals.items[member];
        *totals = (struct event_totals){0};
        vec_for_each (row, &table->rows) {
            totals->period += row->hidden ? 0 : row->amounts[member].self;
            totals->samples += row->hidden ? 0 : row->amounts[member].samples;
        }
    }
}

void table_init(struct table *table, struct selection *selection,
                const struct table_options *options, const uint32_t *events, size_t event_count)
{
    struct profile *profile = selection->profile;
    *table = (struct table){
        .selection = selection,
        .options = *options,
        .places = {.catalog = &profile->catalog,
                   .filter = selection->filter,
                   .order = options->order,
                   .node_key = options->node_key,
                   .raw_rows = options->raw_rows,
                   .full_paths = options->full_paths,
                   .merges_inlined = options->ranking == RANK_COST},
    };
    table->places.packages = frame_view_packages(&selection->view);
    if (sort_order_is_by_package(&options->order))
        selection_charge_packages(selection);
    vec_append(&table->events, events, event_count);
    vec_for_each (event, &table->events)
        vec_push(&table->totals, selection_totals(selection, *event));
    gather_paths(table);
    vec_extend_to(&table->recent_rows, table->places.row_parts.stacks.count);
    for (size_t i = 0; i < table->paths.count; i++)
        count_path(table, &table->paths.items[i], i + 1);
    if (options->relative)
        total_shown_rows(table);
    table_sort(table);
}
