/* The rows of a report, for one event or one group. Its cost follows distinct stacks. */
#pragma once

#include "base/containers/map.h"
#include "base/percent.h"
#include "profile/selection.h"
#include "profile/table/places.h"

enum chain_order {
    ORDER_CALLER, /* from the root towards the leaf: a row's graph shows what it calls */
    ORDER_CALLEE, /* from the leaf towards the root: a row's graph shows who calls it */
};

/* Without Children, rows are ranked by Self. */
enum ranking { RANK_CHILDREN, RANK_COST, RANK_SELF };

struct table_options {
    struct sort_order order;
    bool children; /* a sample also counts for the rows of its callers */
    bool chains;   /* keep what call graphs need */
    enum ranking ranking;
    struct column_list ranks; /* if there are any, these put the rows in order first */
    const char *symbol_part;  /* only the rows whose symbol holds this; may be NULL */
    uint64_t max_stack;       /* the innermost calls to keep; 0 for all */
    /* In perf a row's own samples bring their whole chain. This keeps only the part from the row
     * on. */
    bool graphs_start_at_row;
    enum chain_order chain_order;
    enum node_key node_key;
    bool relative; /* shares are of what passes the filters, not of the whole event */
    bool raw_rows, full_paths;
};

/* All but `samples` are periods. */
struct amounts {
    uint64_t self, children, samples;
    /* Only with RANK_COST. A sample counts for its innermost own function, or else for its leaf. */
    uint64_t cost;
};

/* The keys that come from the sample and not from its frames; zero where they are not sorted on. */
struct origin {
    string_id comm, trace;
    int32_t pid, tid, cpu;
};

struct row {
    struct amounts *amounts; /* one for each event of the table */
    uint32_t origin;
    place_id place;
    int32_t first_tid;
    uint32_t depth;     /* of its longest chain */
    uint32_t last_path; /* plus one; so that recursion counts once */
    char level;         /* the x of [x] */
    bool hidden;
};

/* The samples that share an origin, an event and a list of places. */
struct path {
    const place_id *places; /* in the table's chain order */
    uint32_t depth;
    uint32_t origin, member; /* `member` is an index into the table's events */
    place_id leaf;
    int32_t first_tid;
    bool hidden;
    uint64_t period, samples, inherited;
};

struct table {
    struct selection *selection;
    struct table_options options;
    u32_vec events;
    VEC(struct event_totals) totals; /* what shares are of, for each of `events` */
    VEC(struct row) rows;
    u32_vec order;        /* the rows to show, from the top */
    enum ranking ranking; /* of `order`; RANK_COST only if some row's Cost is not its Self */

    struct places places;
    VEC(struct path) paths;
    struct stack_table origins, path_keys;
    struct map row_index; /* origin and row part to row */
    u64_vec recent_rows;  /* by row part: the last origin and row that were looked up */
    struct arena arena;
};

/* The first event leads: it decides the order, and has the call graphs. */
void table_init(struct table *table, struct selection *selection,
                const struct table_options *options, const uint32_t *events, size_t event_count);
void table_deinit(struct table *table);
/* The last step of table_init: fills `order`. */
void table_sort(struct table *table);
/* The order of two rows by one key, as perf has it. */
int table_compare_by_key(const struct table *table, enum sort_key key, const struct row *left_row,
                         const struct row *right_row);
/* The row that a place on a path counts for, or NO_ID. */
uint32_t table_find_row(struct table *table, uint32_t origin, place_id id);

static inline const struct catalog *table_catalog(const struct table *table)
{
    return table->places.catalog;
}

static inline const struct origin *row_origin(const struct table *table, const struct row *row)
{
    return (const struct origin *)stack_at(&table->origins, row->origin).frames;
}

static inline const struct function *row_function(const struct table *table, const struct row *row)
{
    return place_function(&table->places, row->place);
}

static inline bool place_is_own(const struct table *table, place_id place)
{
    return package_of_frame(table->places.packages, table->places.all.items[place].frame).kind ==
           CODE_OWN;
}

static inline uint64_t amount_in_column(const struct amounts *amounts, enum figure figure)
{
    return figure == FIGURE_CHILDREN  ? amounts->children
           : figure == FIGURE_SAMPLES ? amounts->samples
                                      : amounts->self;
}

/* The period that the row is ranked and limited by. */
static inline uint64_t row_weight(const struct table *table, const struct row *row)
{
    return table->options.children ? row->amounts->children : row->amounts->self;
}
