/* Counts of events over one or more runs, and the figures that follow from them. */
#pragma once

#include "stat/counting.h"

/* A mean that is kept up as values come. */
struct running_mean {
    double mean, squares;
    uint64_t count;
};

/* The standard error of the mean, which perf shows after "+-". */
double running_mean_error(const struct running_mean *mean);

struct counted_event {
    struct running_mean value, enabled_ns, running_ns;
    bool is_supported;
};

/* Zero it, and set `list`. */
struct count_table {
    const struct event_list *list;
    char *thread; /* whose counts these are; NULL for all */
    VEC(struct counted_event) events;
    u64_vec runs; /* the elapsed time of each */
    struct running_mean elapsed_ns, user_ns, system_ns;
    uint64_t end_ns;
};

typedef VEC(struct count_table) count_table_vec;

void count_table_deinit(struct count_table *table);
void count_table_add(struct count_table *table, const struct counted_interval *tally);

/* What a count means: instructions a cycle, the share of misses, or just a rate. */
struct metric {
    const char *unit; /* NULL if there is none */
    double value;
    enum { METRIC_PLAIN, METRIC_RATIO, METRIC_PERCENT } kind;
};

struct metric count_table_metric(const struct count_table *table, size_t index);
