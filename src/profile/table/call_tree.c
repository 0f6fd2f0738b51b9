#include "profile/table/call_tree.h"

#include "base/alloc.h"

void call_tree_deinit(struct call_tree *tree)
{
    vec_deinit(&tree->paths);
    vec_deinit(&tree->before);
    vec_deinit(&tree->joints);
    vec_for_each (runs, &tree->runs_of_row)
        vec_deinit(runs);
    vec_deinit(&tree->runs_of_row);
    vec_deinit(&tree->pieces);
    vec_deinit(&tree->child_of_node);
    *tree = (struct call_tree){0};
}

void call_level_deinit(struct call_level *level)
{
    vec_deinit(&level->nodes);
    vec_deinit(&level->runs);
}

/* Any order will do in which a path comes just before those that it begins. */
static int compare_paths(const void *left_path, const void *right_path)
{
    const struct path *left = left_path;
    const struct path *right = right_path;
    if (left->origin != right->origin)
        return COMPARE(left->origin, right->origin);
    int order =
        memcmp(left->places, right->places, MIN(left->depth, right->depth) * sizeof(place_id));
    return order ? order : COMPARE(left->depth, right->depth);
}

static uint32_t common_depth(const struct path *left, const struct path *right)
{
    uint32_t depth = 0;
    while (depth < left->depth && depth < right->depth &&
           left->places[depth] == right->places[depth])
        depth++;
    return depth;
}

struct dealer {
    struct call_tree *tree;
    uint64_t least;
    uint32_t path, common_depth; /* the depth that it shares with the path before */
};

/* Gives the row of `place` the rest of the path from `depth`, unless it has a part already. */
static void deal(const struct dealer *dealer, place_id place, uint32_t depth)
{
    struct call_tree *tree = dealer->tree;
    uint32_t row = table_find_row(tree->table, tree->paths.items[dealer->path].origin, place);
    if (row == NO_ID || row_weight(tree->table, &tree->table->rows.items[row]) < dealer->least)
        return;
    run_vec *runs = &tree->runs_of_row.items[row];
    struct path_run *last = runs->count ? vec_last(runs) : NULL;
    if (last && last->end > dealer->path)
        return;
    if (last && last->end == dealer->path && last->depth == depth && depth <= dealer->common_depth)
        last->end++;
    else
        vec_push(runs,
                 (struct path_run){.first = dealer->path, .end = dealer->path + 1, .depth = depth});
}

static void link_joints(struct call_tree *tree)
{
    struct path_joint *joints = tree->joints.items;
    for (uint32_t at = tree->joints.count; at--;) {
        uint32_t next = at + 1;
        while (next < tree->joints.count && joints[next].common_depth >= joints[at].common_depth)
            next = joints[next].next_shallower;
        joints[at].next_shallower = next;
    }
}

/* As in perf, a row gets the whole chain of its own samples, and of others the part from itself on.
 */
void call_tree_init(struct call_tree *tree, struct table *table, uint64_t least)
{
    *tree = (struct call_tree){.table = table};
    vec_extend_to(&tree->runs_of_row, table->rows.count);
    vec_extend_to(&tree->child_of_node, table->places.nodes.stacks.count);
    vec_for_each (path, &table->paths)
        if (!path->member && path->depth)
            vec_push(&tree->paths, *path);
    vec_sort(&tree->paths, compare_paths);
    struct event_totals sum = {0};
    vec_push(&tree->before, sum);
    for (struct dealer dealer = {.tree = tree, .least = least}; dealer.path < tree->paths.count;
         dealer.path++) {
        const struct path *path = &tree->paths.items[dealer.path];
        sum.period += path->period;
        sum.samples += path->samples;
        vec_push(&tree->before, sum);
        dealer.common_depth = dealer.path ? common_depth(path - 1, path) : 0;
        vec_push(&tree->joints, (struct path_joint){.common_depth = dealer.common_depth});
        if (!table->options.graphs_start_at_row || !table->options.children)
            deal(&dealer, path->leaf, 0);
        for (uint32_t at = 0; table->options.children && at < path->depth; at++)
            deal(&dealer, path->places[at], at);
    }
    link_joints(tree);
}

static void add_weight(const struct call_tree *tree, struct path_run run, uint64_t *period,
                       uint64_t *samples)
{
    *period += tree->before.items[run.end].period - tree->before.items[run.first].period;
    *samples += tree->before.items[run.end].samples - tree->before.items[run.first].samples;
}

struct call_node call_tree_root(const struct call_tree *tree, uint32_t row)
{
    const run_vec *runs = &tree->runs_of_row.items[row];
    struct call_node root = {.place = NO_ID, .runs = runs->items, .run_count = runs->count};
    vec_for_each (run, runs)
        add_weight(tree, *run, &root.period, &root.samples);
    return root;
}

static place_id place_at(const struct call_tree *tree, uint32_t path, uint32_t depth)
{
    return depth < tree->paths.items[path].depth ? tree->paths.items[path].places[depth] : NO_ID;
}

/* The end of the paths at the start of the run whose next place is the same. */
static uint32_t end_of_piece(const struct call_tree *tree, struct path_run run)
{
    const struct path_joint *joints = tree->joints.items;
    uint32_t end = run.first + 1;
    while (end < run.end && joints[end].common_depth > run.depth)
        end = joints[end].next_shallower;
    return MIN(end, run.end);
}

static uint32_t *child_slot(struct call_tree *tree, place_id place)
{
    return &tree->child_of_node.items[tree->table->places.all.items[place].node];
}

static void add_piece(struct call_tree *tree, struct path_run piece, struct call_level *level)
{
    place_id place = place_at(tree, piece.first, piece.depth);
    if (place == NO_ID) {
        level->chain_ends = true;
        add_weight(tree, piece, &level->own_period, &level->own_samples);
        return;
    }
    uint32_t *slot = child_slot(tree, place);
    if (!*slot) {
        vec_push(&level->nodes, (struct call_node){.place = place});
        *slot = level->nodes.count;
    }
    struct call_node *child = &level->nodes.items[*slot - 1];
    add_weight(tree, piece, &child->period, &child->samples);
    child->run_count++;
    vec_push(&tree->pieces, piece);
}

/* Lays the pieces out so that each child's stand together. */
static void hand_out_pieces(struct call_tree *tree, struct call_level *level)
{
    vec_reserve(&level->runs, tree->pieces.count);
    uint32_t taken = 0;
    vec_for_each (child, &level->nodes) {
        child->runs = level->runs.items + taken;
        *child_slot(tree, child->place) = taken;
        taken += child->run_count;
    }
    vec_for_each (piece, &tree->pieces) {
        uint32_t *next = child_slot(tree, place_at(tree, piece->first, piece->depth));
        level->runs.items[(*next)++] =
            (struct path_run){.first = piece->first, .end = piece->end, .depth = piece->depth + 1};
    }
    vec_for_each (child, &level->nodes)
        *child_slot(tree, child->place) = 0;
}

/* A node's runs lie all over the paths. The nearer one's path was fetched as the farther one's. */
static ALWAYS_INLINE void prefetch_runs(const struct call_tree *tree, const struct call_node *node,
                                        uint32_t at)
{
    enum { NEAR = 6, FAR = 2 * NEAR };
    const struct path_run *near = &node->runs[MIN(at + NEAR, node->run_count - 1)];
    const struct path_run *far = &node->runs[MIN(at + FAR, node->run_count - 1)];
    __builtin_prefetch(&tree->paths.items[far->first]);
    __builtin_prefetch(&tree->joints.items[far->first]);
    __builtin_prefetch(&tree->before.items[far->first]);
    __builtin_prefetch(tree->paths.items[near->first].places + near->depth);
}

static void split(struct call_tree *tree, const struct call_node *node, struct call_level *level)
{
    level->nodes.count = tree->pieces.count = 0;
    level->own_period = level->own_samples = 0;
    level->chain_ends = false;
    for (uint32_t i = 0; i < node->run_count; i++) {
        prefetch_runs(tree, node, i);
        for (struct path_run rest = node->runs[i]; rest.first < rest.end;) {
            struct path_run piece = {
                .first = rest.first, .end = end_of_piece(tree, rest), .depth = rest.depth};
            add_piece(tree, piece, level);
            rest.first = piece.end;
        }
    }
    hand_out_pieces(tree, level);
}

/* Equal weights come by falling address, as they do in perf within one library. */
static int compare_nodes(const void *left_node, const void *right_node, void *context)
{
    const struct call_node *left = left_node;
    const struct call_node *right = right_node;
    if (left->period != right->period)
        return COMPARE(right->period, left->period);
    const struct places *places = context;
    const struct function *first = place_function(places, left->place);
    const struct function *second = place_function(places, right->place);
    if (first->module != second->module)
        return COMPARE(second->module, first->module);
    uint64_t first_address = first->start;
    uint64_t second_address = second->start;
    function_bare_address(places->catalog, first, &first_address);
    function_bare_address(places->catalog, second, &second_address);
    if (first_address != second_address)
        return COMPARE(second_address, first_address);
    return COMPARE(left->place, right->place);
}

static void keep_heavy(struct call_tree *tree, uint64_t least, struct call_level *level)
{
    size_t kept = 0;
    vec_for_each (child, &level->nodes)
        if (child->period >= least)
            level->nodes.items[kept++] = *child;
    level->nodes.count = kept;
    vec_sort_with(&level->nodes, compare_nodes, &tree->table->places);
}

void call_tree_children(struct call_tree *tree, const struct call_node *node, uint64_t least,
                        struct call_level *level)
{
    split(tree, node, level);
    keep_heavy(tree, least, level);
}

void call_tree_follow(struct call_tree *tree, const struct call_node *node, uint64_t least,
                      u32_vec *places, struct call_level *level)
{
    SCOPED(call_level_deinit) struct call_level above = {0};
    for (;;) {
        vec_push(places, node->place);
        split(tree, node, level);
        if (level->nodes.count != 1 || level->chain_ends)
            break;
        struct call_level spare = above;
        above = *level;
        *level = spare;
        node = above.nodes.items;
    }
    keep_heavy(tree, least, level);
}

void call_chains_deinit(struct call_chains *chains)
{
    vec_deinit(&chains->all);
    vec_deinit(&chains->places);
}

static int compare_chains(const void *left_chain, const void *right_chain)
{
    const struct call_chain *left = left_chain;
    const struct call_chain *right = right_chain;
    int order = COMPARE(right->own.period, left->own.period);
    return order ? order : COMPARE(left->first, right->first);
}

/* Stacks can be too deep to walk by recursion. */
struct open_fork {
    struct call_level level;
    size_t next, depth;
};

void call_tree_chains(struct call_tree *tree, const struct call_node *root, uint64_t least,
                      struct call_chains *chains)
{
    SCOPED(vec_deinit) VEC(struct open_fork) forks = {0};
    SCOPED(vec_deinit) u32_vec places = {0};
    vec_extend_to(&forks, 1);
    call_tree_children(tree, root, least, &forks.items->level);
    while (forks.count) {
        struct open_fork *fork = vec_last(&forks);
        if (fork->next == fork->level.nodes.count) {
            call_level_deinit(&fork->level);
            forks.count--;
            continue;
        }
        const struct call_node *node = &fork->level.nodes.items[fork->next++];
        struct call_level below = {0};
        places.count = fork->depth;
        call_tree_follow(tree, node, least, &places, &below);
        if (below.own_period && below.own_period >= least) {
            vec_push(&chains->all,
                     (struct call_chain){
                         .first = chains->places.count,
                         .depth = places.count,
                         .own = {.period = below.own_period, .samples = below.own_samples},
                         .with_longer = {.period = node->period, .samples = node->samples}});
            vec_append(&chains->places, places.items, places.count);
        }
        vec_push(&forks, (struct open_fork){.level = below, .depth = places.count});
    }
    vec_sort(&chains->all, compare_chains);
}
