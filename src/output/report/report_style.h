/* What the flags of a report choose about its looks. */
#pragma once

#include "model/policies.h"
#include "profile/table/table.h"

enum graph_kind { GRAPH_ABSOLUTE, GRAPH_FRACTAL, GRAPH_FLAT, GRAPH_FOLDED, GRAPH_NONE };
enum graph_value { VALUE_PERCENT, VALUE_PERIOD, VALUE_COUNT };

enum {
    PERCENT_WIDTH = 8,
    COUNT_WIDTH = 12,
    LONGEST_RULE = 80, /* under the last column, which no long name can push aside */
};

#define DEFAULT_GRAPH_THRESHOLD 0.5

struct graph_style {
    enum graph_kind kind;
    enum graph_value value;
    enum node_key node_key;
    enum chain_order order;
    bool order_was_chosen, was_requested;
    double threshold;     /* in percent */
    uint64_t print_limit; /* the most branches at a fork; 0 for all */
};

/* A last column that is no sort key. */
struct extra_column {
    const char *title;
    void (*write)(void *context, struct buffer *out, const struct table *table,
                  const struct row *row);
    void *context;
};

struct report_style {
    struct graph_style graph;
    double percent_limit;
    uint64_t row_limit;    /* 0 for all */
    const char *separator; /* NULL for spaces */
    bool show_samples, show_period, nanoseconds;
    struct column_list fields; /* of -F and --sort */
    bool has_only_fields;      /* and not the usual figures before them */
    bool is_hierarchy;         /* each key is a level of a tree */
    bool quiet;                /* rows alone */
    bool colour, short_names;
    struct policies policies;
    bool symbol_leads; /* the rows start with the name that their graphs would repeat */
    const struct extra_column *extra; /* may be NULL */
};

/* The words of -g, in any order: "fractal,2,callee". NULL keeps the defaults. */
struct error *graph_style_parse(struct graph_style *style, const char *text) MUST_CHECK;

/* "12.34%", right-aligned in `width` columns; with `colour`, red or green by its size. */
void add_percent(struct buffer *out, double percent, size_t width, bool colour);
/* Escapes the name. `out` must have no drain, and `separator` may be NULL. */
void add_name_cell(struct buffer *out, const char *name, const char *separator);
