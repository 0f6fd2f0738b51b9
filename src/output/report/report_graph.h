/* The call graph under a row of a text report, in each of perf's four forms. */
#pragma once

#include "output/labels.h"
#include "output/report/report_style.h"
#include "profile/table/call_tree.h"

struct graph_writer {
    struct buffer *out;
    const struct report_style *style;
    struct labeller *labeller;
    uint64_t total; /* the period of the event */
    uint64_t least; /* that a chain needs, in all forms but the fractal one */
    struct call_tree tree;
    struct buffer margin;
    size_t deep_bytes; /* written for the graphs of very deep rows */
};

void graph_writer_init(struct graph_writer *writer, struct buffer *out, struct table *table,
                       const struct report_style *style, struct labeller *labeller);
/* Safe on a zeroed struct. */
void graph_writer_deinit(struct graph_writer *writer);
void graph_write(struct graph_writer *writer, uint32_t row);
