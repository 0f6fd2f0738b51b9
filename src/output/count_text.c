#include "output/count_text.h"

#include <inttypes.h>
#include <math.h>

#include "base/alloc.h"
#include "base/codec/json_writer.h"
#include "base/escape.h"

enum {
    THREAD_WIDTH = 16,
    TID_WIDTH = 7,
    VALUE_WIDTH = 18,
    LEAST_UNIT_WIDTH = 4,
    NAME_WIDTH = 32,
    METRIC_UNIT_WIDTH = 23,
    METRIC_WIDTH = 35
};

struct row {
    const char *name, *unit;
    const char *thread;  /* or NULL */
    const char *absence; /* in place of the value, or NULL */
    double value, noise_percent, running_percent;
    int decimals;
    uint64_t running_ns;
    bool is_repeated;
    struct metric metric;
};

static const char *unit_of(const struct event_spec *event)
{
    if (attr_is_cpu_clock(&event->attr))
        return "msec";
    return event->attr.type == EVENT_TYPE_TOOL ? "ns" : event->unit ? event->unit : "";
}

static double noise_percent_of(const struct running_mean *mean)
{
    return mean->mean > 0 ? 100 * running_mean_error(mean) / mean->mean : 0;
}

static struct row row_of(const struct count_table *table, size_t index)
{
    const struct event_spec *event = &table->list->events.items[index];
    const struct counted_event *counted = &table->events.items[index];
    double scale = attr_is_cpu_clock(&event->attr) ? 1.0 / NS_PER_MS : event->scale;
    double enabled = counted->enabled_ns.mean, running = counted->running_ns.mean;
    return (struct row){
        .name = event->name,
        .unit = unit_of(event),
        .thread = table->thread,
        .absence = !counted->is_supported  ? "<not supported>"
                   : !counted->value.count ? "<not counted>"
                                           : NULL,
        .value = counted->value.mean * scale,
        .noise_percent = noise_percent_of(&counted->value),
        .running_percent = running < enabled ? 100 * running / enabled : 100,
        .decimals = scale == floor(scale) ? 0 : 2,
        .running_ns = llround(running),
        .is_repeated = table->elapsed_ns.count > 1,
        .metric = count_table_metric(table, index),
    };
}

static void add_value(struct buffer *out, const struct row *row, int width)
{
    if (row->absence)
        buffer_printf(out, "%*s", width, row->absence);
    else
        buffer_printf(out, "%*.*f", width, row->decimals, row->value);
}

static void add_metric(struct buffer *out, struct metric metric)
{
    if (!metric.unit) {
        buffer_add_repeated(out, ' ', METRIC_WIDTH);
        return;
    }
    if (metric.kind == METRIC_PLAIN)
        buffer_printf(out, " # %8.3f", metric.value);
    else
        buffer_printf(out, " # %7.2f%c", metric.value, metric.kind == METRIC_PERCENT ? '%' : ' ');
    buffer_printf(out, " %-*s", METRIC_UNIT_WIDTH, metric.unit);
}

static void add_table_row(struct buffer *out, const struct row *row, size_t unit_width)
{
    SCOPED(buffer_deinit) struct buffer line = {0};
    if (row->thread) {
        size_t tid_width = strlen(strrchr(row->thread, '-') + 1);
        size_t name_width = escaped_width(row->thread) - tid_width - 1;
        buffer_add_repeated(&line, ' ', THREAD_WIDTH - MIN(name_width, THREAD_WIDTH));
        escape_plain(&line, row->thread);
        buffer_add_repeated(&line, ' ', TID_WIDTH + 1 - MIN(tid_width, TID_WIDTH));
    }
    add_value(&line, row, VALUE_WIDTH);
    buffer_add_char(&line, ' ');
    escape_to_width(&line, row->unit, unit_width);
    buffer_add_char(&line, ' ');
    escape_to_width(&line, row->name, MAX(escaped_width(row->name), NAME_WIDTH));
    add_metric(&line, row->metric);
    if (row->noise_percent > 0)
        buffer_printf(&line, "  ( +-%6.2f%% )", row->noise_percent);
    if (row->running_percent < 100)
        buffer_printf(&line, "  (%.2f%%)", row->running_percent);
    while (line.data[line.size - 1] == ' ')
        line.size--;
    buffer_printf(out, "%s\n", buffer_string(&line));
}

static void add_separated_row(struct buffer *out, const struct row *row, const char *separator)
{
    if (row->thread) {
        /* A dot stands for the separator within the name, so that every row splits alike. */
        SCOPED_FREE char *name = xstrdup(row->thread);
        for (char *at = name; *separator && *at; at++)
            if (*at == *separator)
                *at = '.';
        escape_plain(out, name);
        buffer_add_string(out, separator);
    }
    add_value(out, row, 0);
    buffer_add_string(out, separator);
    escape_plain(out, row->unit);
    buffer_add_string(out, separator);
    escape_plain(out, row->name);
    if (row->is_repeated)
        buffer_printf(out, "%s%.2f%%", separator, row->noise_percent);
    buffer_printf(out, "%s%" PRIu64 "%s%.2f%s", separator, row->running_ns, separator,
                  row->running_percent, separator);
    if (row->metric.unit)
        buffer_printf(out, "%.*f", row->metric.kind == METRIC_PLAIN ? 3 : 2, row->metric.value);
    buffer_printf(out, "%s%s\n", separator, row->metric.unit ? row->metric.unit : "");
}

static void add_json_row(struct buffer *out, const struct row *row, const double *time)
{
    struct json_writer json = {.out = out};
    SCOPED_FREE char *value = xasprintf("%f", row->value);
    json_begin_object(&json, NULL);
    if (time)
        json_double(&json, "interval", *time);
    if (row->thread)
        json_string(&json, "thread", row->thread);
    json_string(&json, "counter-value", row->absence ? row->absence : value);
    json_string(&json, "unit", row->unit);
    json_string(&json, "event", row->name);
    if (row->is_repeated)
        json_double(&json, "variance", row->noise_percent);
    json_unsigned(&json, "event-runtime", row->running_ns);
    json_double(&json, "pcnt-running", row->running_percent);
    json_double(&json, "metric-value", row->metric.value);
    json_string(&json, "metric-unit", row->metric.unit ? row->metric.unit : "");
    json_end_document(&json);
}

static void add_rows(struct buffer *out, const count_table_vec *tables,
                     const struct count_style *style)
{
    const struct count_table *table = tables->items;
    size_t unit_width = LEAST_UNIT_WIDTH;
    vec_for_each (event, &table->list->events)
        unit_width = MAX(unit_width, escaped_width(unit_of(event)));
    double time = (double)table->end_ns / NS_PER_SECOND;
    for (size_t i = 0; i < table->events.count * tables->count; i++) {
        struct row row = row_of(&tables->items[i % tables->count], i / tables->count);
        if (style->json) {
            add_json_row(out, &row, style->in_intervals ? &time : NULL);
            continue;
        }
        if (style->in_intervals)
            buffer_printf(out, "%16.9f%s", time, style->separator ? style->separator : " ");
        if (style->separator)
            add_separated_row(out, &row, style->separator);
        else
            add_table_row(out, &row, unit_width);
    }
}

/* A bar has one mark, and another for each 5% that the run is off the mean. */
static void add_runs(struct buffer *out, const struct count_table *table, int decimals)
{
    enum { LONGEST_BAR = 100 };
    double mean = table->elapsed_ns.mean / NS_PER_SECOND;
    SCOPED_FREE char *figure = xasprintf(" %17.*f", decimals, mean);
    int indent = (int)strspn(figure, " ");
    buffer_printf(out, "%*s# Table of individual measurements:\n", indent, "");
    vec_for_each (ns, &table->runs) {
        double run = (double)*ns / NS_PER_SECOND;
        buffer_printf(out, " %17.*f (%+.*f) ", decimals, run, decimals, run - mean);
        buffer_add_repeated(out, '#', 1 + (size_t)fmin(20 * fabs(run - mean) / run, LONGEST_BAR));
        buffer_add_char(out, '\n');
    }
    buffer_printf(out, "\n%*s# Final result:\n", indent, "");
}

static void add_times(struct buffer *out, const struct count_table *table, bool lists_runs)
{
    double elapsed = table->elapsed_ns.mean / NS_PER_SECOND;
    if (table->elapsed_ns.count > 1) {
        double error = running_mean_error(&table->elapsed_ns) / NS_PER_SECOND;
        int decimals = 2 + (error < 1 ? (int)ceil(-log10(MAX(error, 1e-7))) : 0);
        if (lists_runs)
            add_runs(out, table, decimals);
        buffer_printf(out, " %17.*f +- %.*f seconds time elapsed  ( +-%6.2f%% )\n", decimals,
                      elapsed, decimals, error, noise_percent_of(&table->elapsed_ns));
        return;
    }
    buffer_printf(out, " %17.9f seconds time elapsed\n", elapsed);
    if (table->user_ns.count)
        buffer_printf(out, "\n %17.9f seconds user\n %17.9f seconds sys\n\n",
                      table->user_ns.mean / NS_PER_SECOND, table->system_ns.mean / NS_PER_SECOND);
}

void count_text_write(struct buffer *out, const count_table_vec *tables,
                      const struct count_style *style, bool is_first)
{
    const struct count_table *table = tables->items;
    bool is_table = !style->separator && !style->json;
    if (!is_table || style->in_intervals) {
        if (is_table && is_first)
            buffer_printf(out, "#           time%s             counts unit events\n",
                          table->thread ? "             comm-pid    " : "");
        add_rows(out, tables, style);
        return;
    }
    buffer_add_string(out, "\n Performance counter stats for ");
    escape_plain(out, style->subject);
    if (table->elapsed_ns.count > 1)
        buffer_printf(out, " (%" PRIu64 " runs)", table->elapsed_ns.count);
    buffer_add_string(out, ":\n\n");
    add_rows(out, tables, style);
    buffer_add_repeated(out, '\n', table->events.count > 0);
    add_times(out, table, style->lists_runs);
    buffer_add_char(out, '\n');
}
