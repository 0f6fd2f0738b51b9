#include "profile/table/sort_order.h"

#include <strings.h>

#include "base/alloc.h"
#include "base/clock.h"

static const struct {
    const char *name, *title;
    enum content needs;
} keys[SORT_KEY_COUNT] = {
    [SORT_PID] = {.name = "pid", .title = "    Pid:Command", .needs = HAS_THREADS},
    [SORT_COMM] = {.name = "comm", .title = "Command", .needs = HAS_COMM},
    [SORT_DSO] = {.name = "dso", .title = "Shared Object", .needs = HAS_MODULES},
    [SORT_SYMBOL] = {.name = "symbol", .title = "Symbol"},
    [SORT_CPU] = {.name = "cpu", .title = "CPU", .needs = HAS_CPU},
    [SORT_SRCLINE] = {.name = "srcline", .title = "Source:Line"},
    [SORT_SRCFILE] = {.name = "srcfile", .title = "Source File"},
    [SORT_TRACE] = {.name = "trace", .title = "Trace output"},
    [SORT_TID] = {.name = "tid", .title = "    Tid:Command", .needs = HAS_THREADS},
    [SORT_PACKAGE] = {.name = "package", .title = "Package"},
    [SORT_TIME] = {.name = "time", .title = "Time", .needs = HAS_TIME},
};

const char *sort_key_name(enum sort_key key)
{
    return keys[key].name;
}

const char *sort_key_title(enum sort_key key)
{
    return keys[key].title;
}

bool sort_order_has(const struct sort_order *order, enum sort_key key)
{
    for (size_t i = 0; i < order->count; i++)
        if (order->keys[i] == key)
            return true;
    return false;
}

static void add_key(struct sort_order *order, enum sort_key key)
{
    if (!sort_order_has(order, key))
        order->keys[order->count++] = key;
}

bool column_list_has(const struct column_list *list, unsigned column)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == column)
            return true;
    return false;
}

void column_list_add(struct column_list *list, unsigned column)
{
    if (!column_list_has(list, column))
        list->items[list->count++] = column;
}

/* As in perf, the start of a name will do. */
static bool add_named(struct column_list *list, const char *name, size_t length)
{
    static const char *const figures[] = {"overhead_children", "overhead", "sample", "period"};
    for (unsigned column = 0; column < FIGURE_END; column++) {
        const char *whole =
            column < SORT_KEY_COUNT ? keys[column].name : figures[column - SORT_KEY_COUNT];
        bool is_ambiguous = column == FIGURE_CHILDREN && length <= strlen("overhead");
        if (!is_ambiguous && strncasecmp(name, whole, length) == 0) {
            column_list_add(list, column);
            return true;
        }
    }
    return false;
}

struct error *column_list_parse(struct column_list *list, const char *text, const char *option)
{
    const char *unknown = text[strspn(text, ", ")] ? NULL : "";
    for (size_t length; *(text += strspn(text, ", ")); text += length) {
        length = strcspn(text, ", ");
        if (!add_named(list, text, length) && !unknown)
            unknown = text;
    }
    if (!unknown)
        return NULL;
    return error_usage("%s: the key '%.*s' is not supported; use comm, pid, tid, cpu, dso, "
                       "package, symbol, srcline, srcfile, trace or time, or in a report overhead, "
                       "overhead_children, sample or period",
                       option, (int)strcspn(unknown, ", "), unknown);
}

struct sort_order sort_order_of(const struct column_list *list)
{
    struct sort_order order = {0};
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] < SORT_KEY_COUNT)
            add_key(&order, list->items[i]);
    return order;
}

struct error *sort_order_parse(struct sort_order *order, const char *text)
{
    struct column_list list = {.items = {SORT_COMM, SORT_DSO, SORT_SYMBOL},
                               .count = *text == '+' ? 3 : 0};
    struct error *error = column_list_parse(&list, text + (*text == '+'), "--sort");
    *order = sort_order_of(&list);
    if (error || order->count)
        return error;
    return error_usage("--sort needs a key that tells rows apart; add one, such as symbol");
}

struct sort_order sort_order_default(const struct catalog *catalog)
{
    struct sort_order order = {0};
    if (catalog->content & HAS_COMM)
        add_key(&order, SORT_COMM);
    if (catalog->content & HAS_MODULES)
        add_key(&order, SORT_DSO);
    add_key(&order, SORT_SYMBOL);
    return order;
}

static bool needs_source(const struct sort_order *order)
{
    return sort_order_has(order, SORT_SRCLINE) || sort_order_has(order, SORT_SRCFILE);
}

bool sort_order_is_by_package(const struct sort_order *order)
{
    return sort_order_has(order, SORT_PACKAGE) && !sort_order_has(order, SORT_DSO) &&
           !sort_order_has(order, SORT_SYMBOL) && !needs_source(order);
}

void sort_order_prepare(const struct sort_order *order, struct profile *profile)
{
    profile->keep_cpu |= sort_order_has(order, SORT_CPU);
    if (needs_source(order))
        profile->wants |= WANT_SOURCE_LINES;
    if (sort_order_has(order, SORT_PACKAGE))
        profile->wants |= WANT_OWN_SOURCES;
    if (sort_order_is_by_package(order))
        profile->wants |= WANT_STACKS;
    if (sort_order_has(order, SORT_TRACE))
        profile->wants |= WANT_TRACE_TEXT;
    if (!sort_order_has(order, SORT_TIME))
        profile->time_quantum = 0;
    else if (!profile->time_quantum)
        profile->time_quantum = 100 * NS_PER_MS;
}

static bool knows_any_source(const struct catalog *catalog)
{
    vec_for_each (frame, &catalog->frames)
        if (frame->line || frame->file ||
            catalog->functions.items[frame->function].layer == LAYER_PYTHON)
            return true;
    return false;
}

struct error *sort_order_check(const struct sort_order *order, const struct catalog *catalog)
{
    for (size_t i = 0; i < order->count; i++) {
        SCOPED_FREE char *view = xasprintf("--sort %s", keys[order->keys[i]].name);
        TRY(need_content(catalog, keys[order->keys[i]].needs, view));
    }
    if (sort_order_has(order, SORT_TIME) && sort_order_has(order, SORT_TRACE))
        return error_usage("--sort takes time or trace; corecut script lists both");
    if (needs_source(order) && !knows_any_source(catalog))
        return need_content(catalog, HAS_ADDRESSES, "sorting by source");
    return NULL;
}
