/* What tells one row of a report from another: the keys of --sort. */
#pragma once

#include "profile/profile.h"

enum sort_key {
    SORT_PID,
    SORT_COMM,
    SORT_DSO,
    SORT_SYMBOL,
    SORT_CPU,
    SORT_SRCLINE,
    SORT_SRCFILE,
    SORT_TRACE,
    SORT_TID,
    SORT_PACKAGE,
    SORT_TIME,
    SORT_KEY_COUNT,
};

struct sort_order {
    enum sort_key keys[SORT_KEY_COUNT];
    size_t count;
};

/* A column of a report is a sort key, or one of these. */
enum figure {
    FIGURE_CHILDREN = SORT_KEY_COUNT,
    FIGURE_SELF,
    FIGURE_SAMPLES,
    FIGURE_PERIOD,
    FIGURE_END
};

struct column_list {
    unsigned items[FIGURE_END];
    size_t count;
};

/* Adds it unless it is there. */
void column_list_add(struct column_list *list, unsigned column);
bool column_list_has(const struct column_list *list, unsigned column);
/* Adds the columns that `text`, the value of `option`, names. Takes those that it knows, even when
 * it fails on another. */
struct error *column_list_parse(struct column_list *list, const char *text, const char *option)
    MUST_CHECK;
/* The sort keys among them. */
struct sort_order sort_order_of(const struct column_list *list);

/* Takes the keys that it knows, even when it fails on another. */
struct error *sort_order_parse(struct sort_order *order, const char *text) MUST_CHECK;
/* comm,dso,symbol, less what the input lacks. */
struct sort_order sort_order_default(const struct catalog *catalog);
/* True if rows are whole packages: no key tells code apart more finely. */
bool sort_order_is_by_package(const struct sort_order *order);
/* Before loading: makes the profile keep what the keys need. */
void sort_order_prepare(const struct sort_order *order, struct profile *profile);
/* After loading: fails if the input lacks what a key needs. */
struct error *sort_order_check(const struct sort_order *order, const struct catalog *catalog)
    MUST_CHECK;

bool sort_order_has(const struct sort_order *order, enum sort_key key);
const char *sort_key_name(enum sort_key key);
const char *sort_key_title(enum sort_key key);
