#include "output/report/report_graph.h"

#include <math.h>

#include "base/alloc.h"
#include "base/escape.h"

enum {
    LEFT_MARGIN = 12,
    LEVEL_WIDTH = 11,
    /* Each fork indents all below it, so deep recursion would make the text grow by its square. */
    MOST_FORKS = 128,
    /* So would a deep stack, of which each frame is a row with all the rest as its graph. */
    DEEP = 256,
    MOST_DEEP_BYTES = 32 << 20,
};

void graph_writer_init(struct graph_writer *writer, struct buffer *out, struct table *table,
                       const struct report_style *style, struct labeller *labeller)
{
    *writer = (struct graph_writer){
        .out = out, .style = style, .labeller = labeller, .total = table->totals.items[0].period};
    if (style->graph.kind != GRAPH_FRACTAL)
        writer->least = (uint64_t)MIN(writer->total * (style->graph.threshold / 100), 1e19);
    call_tree_init(&writer->tree, table, writer->least);
}

void graph_writer_deinit(struct graph_writer *writer)
{
    call_tree_deinit(&writer->tree);
    buffer_deinit(&writer->margin);
}

static void add_value(struct graph_writer *writer, struct event_totals amount, uint64_t whole)
{
    enum graph_value value = writer->style->graph.value;
    if (value == VALUE_PERCENT)
        add_percent(writer->out, percent_of(amount.period, whole), 0, writer->style->colour);
    else
        buffer_add_decimal(writer->out, value == VALUE_PERIOD ? amount.period : amount.samples, 0);
}

static struct event_totals amount_of(const struct call_node *node)
{
    return (struct event_totals){.period = node->period, .samples = node->samples};
}

static void add_margin(struct graph_writer *writer)
{
    buffer_add(writer->out, writer->margin.data, writer->margin.size);
}

static void add_node_line(struct graph_writer *writer, place_id place)
{
    escape_plain(writer->out, label_of_node(writer->labeller, place));
    buffer_add_char(writer->out, '\n');
}

/* Leaves in `level` the branches that pass the threshold, and returns the weight of all. */
static struct event_totals prune(const struct graph_writer *writer, struct call_level *level)
{
    struct event_totals all = {0};
    vec_for_each (node, &level->nodes) {
        all.period += node->period;
        all.samples += node->samples;
    }
    const struct graph_style *style = &writer->style->graph;
    while (style->kind == GRAPH_FRACTAL && level->nodes.count &&
           vec_last(&level->nodes)->period < ceil(all.period * (style->threshold / 100)))
        level->nodes.count--;
    return all;
}

static void add_branch_start(struct graph_writer *writer, bool is_last, struct event_totals amount,
                             uint64_t whole)
{
    add_margin(writer);
    buffer_add_string(writer->out, is_last ? " --" : "|--");
    add_value(writer, amount, whole);
    buffer_add_string(writer->out, "--");
}

static void write_fork(struct graph_writer *writer, const struct call_level *level,
                       struct event_totals parent, size_t forks);

static void write_branch(struct graph_writer *writer, const struct call_node *node, bool is_last,
                         size_t forks)
{
    SCOPED(vec_deinit) u32_vec places = {0};
    SCOPED(call_level_deinit) struct call_level below = {0};
    call_tree_follow(&writer->tree, node, writer->least, &places, &below);
    buffer_add_char(&writer->margin, is_last ? ' ' : '|');
    buffer_add_repeated(&writer->margin, ' ', LEVEL_WIDTH - 1);
    for (size_t i = 0; i < places.count; i++) {
        if (i)
            add_margin(writer);
        add_node_line(writer, places.items[i]);
    }
    struct event_totals all_below = prune(writer, &below);
    if (forks < MOST_FORKS) {
        write_fork(writer, &below, all_below, forks + 1);
    } else if (below.nodes.count) {
        add_margin(writer);
        buffer_add_string(writer->out, "[deeper calls: see -g folded]\n");
    }
    writer->margin.size -= LEVEL_WIDTH;
}

/* The fractal form gives shares of `parent`, and sums up what it leaves out as [...]. */
static void write_fork(struct graph_writer *writer, const struct call_level *level,
                       struct event_totals parent, size_t forks)
{
    const struct graph_style *style = &writer->style->graph;
    bool is_fractal = style->kind == GRAPH_FRACTAL;
    uint64_t whole = is_fractal ? parent.period : writer->total;
    struct event_totals rest = parent;
    for (size_t i = 0; i < level->nodes.count && (!style->print_limit || i < style->print_limit);
         i++) {
        const struct call_node *node = &level->nodes.items[i];
        rest.period -= MIN(rest.period, node->period);
        rest.samples -= MIN(rest.samples, node->samples);
        bool is_last = i + 1 == level->nodes.count && !(is_fractal && rest.period);
        add_margin(writer);
        buffer_add_string(writer->out, "|          \n");
        add_branch_start(writer, is_last, amount_of(node), whole);
        write_branch(writer, node, is_last, forks);
    }
    if (is_fractal && rest.period && rest.period != parent.period) {
        add_branch_start(writer, true, rest, whole);
        buffer_add_string(writer->out, "[...]\n");
    }
}

/* What all of a row's chains start with needs no share. */
static void write_trunk(struct graph_writer *writer, const u32_vec *places, const struct row *row)
{
    const struct table *table = writer->tree.table;
    const struct place *all = table->places.all.items;
    bool repeats_row =
        writer->style->policies.bare_text || all[places->items[0]].node == all[row->place].node;
    size_t first = writer->style->symbol_leads && repeats_row;
    uint64_t limit = writer->style->graph.print_limit;
    for (size_t i = first; i < places->count && (!limit || i - first < limit); i++) {
        add_margin(writer);
        if (i == first) {
            buffer_add_string(writer->out, "|\n");
            add_margin(writer);
            buffer_add_string(writer->out, "---");
            buffer_add_string(&writer->margin, "   ");
        }
        add_node_line(writer, places->items[i]);
    }
}

static void write_tree(struct graph_writer *writer, const struct call_node *root,
                       const struct row *row)
{
    SCOPED(call_level_deinit) struct call_level top = {0};
    SCOPED(call_level_deinit) struct call_level below = {0};
    SCOPED(vec_deinit) u32_vec trunk = {0};
    struct event_totals whole = {.period = row_weight(writer->tree.table, row),
                                 .samples = root->samples};
    writer->margin.size = 0;
    buffer_add_repeated(&writer->margin, ' ', LEFT_MARGIN);
    call_tree_children(&writer->tree, root, writer->least, &top);
    prune(writer, &top);
    const struct call_level *fork = &top;
    if (top.nodes.count == 1 && top.nodes.items->period == whole.period) {
        call_tree_follow(&writer->tree, top.nodes.items, writer->least, &trunk, &below);
        write_trunk(writer, &trunk, row);
        prune(writer, &below);
        fork = &below;
    }
    write_fork(writer, fork, whole, 1);
    if (fork->nodes.count || writer->margin.size > LEFT_MARGIN)
        buffer_add_char(writer->out, '\n');
}

static void write_chain(struct graph_writer *writer, const struct call_chain *chain,
                        const place_id *places)
{
    struct buffer *out = writer->out;
    if (writer->style->graph.kind == GRAPH_FOLDED) {
        const char *separator = writer->style->separator ? writer->style->separator : ";";
        add_value(writer, chain->own, writer->total);
        for (size_t i = 0; i < chain->depth; i++) {
            buffer_add_string(out, i ? separator : " ");
            escape_plain(out, label_of_node(writer->labeller, places[i]));
        }
    } else {
        /* perf ranks a flat chain by its own weight, but prints that with all longer ones. */
        buffer_add_repeated(out, ' ', LEFT_MARGIN - 1);
        add_value(writer, writer->style->policies.bare_text ? chain->with_longer : chain->own,
                  writer->total);
        buffer_add_char(out, '\n');
        for (size_t i = 0; i < chain->depth; i++) {
            buffer_add_repeated(out, ' ', LEFT_MARGIN + 4);
            add_node_line(writer, places[i]);
        }
    }
    buffer_add_char(out, '\n');
}

static void write_chains(struct graph_writer *writer, const struct call_node *root)
{
    SCOPED(call_chains_deinit) struct call_chains chains = {0};
    uint64_t limit = writer->style->graph.print_limit;
    call_tree_chains(&writer->tree, root, writer->least, &chains);
    for (size_t i = 0; i < chains.all.count && (!limit || i < limit); i++)
        write_chain(writer, &chains.all.items[i], chains.places.items + chains.all.items[i].first);
}

void graph_write(struct graph_writer *writer, uint32_t row)
{
    const struct row *own = &writer->tree.table->rows.items[row];
    struct call_node root = call_tree_root(&writer->tree, row);
    enum graph_kind kind = writer->style->graph.kind;
    if (!root.run_count)
        return;
    bool is_deep = own->depth > DEEP;
    uint64_t before = buffer_written(writer->out);
    if (is_deep && writer->deep_bytes > MOST_DEEP_BYTES)
        buffer_printf(writer->out, "%*s[%u calls deep: select this row with -S]\n\n", LEFT_MARGIN,
                      "", own->depth);
    else if (kind == GRAPH_FLAT || kind == GRAPH_FOLDED)
        write_chains(writer, &root);
    else
        write_tree(writer, &root, own);
    writer->deep_bytes += is_deep ? buffer_written(writer->out) - before : 0;
}
