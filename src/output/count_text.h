/* Counts in the layouts of perf stat. */
#pragma once

#include "base/buffer.h"
#include "stat/counts.h"

struct count_style {
    const char *separator; /* for -x; NULL for a table */
    bool json;             /* an object a line */
    bool in_intervals;     /* each row starts with the time, and there is no summary */
    bool lists_runs;       /* with the elapsed time of each */
    const char *subject;   /* "'make -j4'" or "process id '12'" */
};

/* One table, or one for each thread. `is_first` adds the heading of a series of intervals. */
void count_text_write(struct buffer *out, const count_table_vec *tables,
                      const struct count_style *style, bool is_first);
