#include "stat/counts.h"

#include <math.h>

#include "events/syntax/event_names.h"

static void running_mean_add(struct running_mean *mean, double value)
{
    double deviation = value - mean->mean;
    mean->mean += deviation / (double)++mean->count;
    mean->squares += deviation * (value - mean->mean);
}

double running_mean_error(const struct running_mean *mean)
{
    double count = (double)mean->count;
    return count < 2 ? 0 : sqrt(mean->squares / (count - 1) / count);
}

void count_table_deinit(struct count_table *table)
{
    vec_deinit(&table->events);
    vec_deinit(&table->runs);
    free(table->thread);
}

void count_table_add(struct count_table *table, const struct counted_interval *tally)
{
    vec_extend_to(&table->events, table->list->events.count);
    for (size_t i = 0; i < table->events.count; i++) {
        struct counted_event *event = &table->events.items[i];
        const struct count *count = &tally->counts[i];
        event->is_supported = count->is_supported;
        if (count->running_ns)
            running_mean_add(&event->value, count->value);
        running_mean_add(&event->enabled_ns, (double)count->enabled_ns);
        running_mean_add(&event->running_ns, (double)count->running_ns);
    }
    running_mean_add(&table->elapsed_ns, (double)tally->elapsed_ns);
    vec_push(&table->runs, tally->elapsed_ns);
    if (tally->has_times) {
        running_mean_add(&table->user_ns, (double)tally->user_ns);
        running_mean_add(&table->system_ns, (double)tally->system_ns);
    }
    table->end_ns = tally->end_ns;
}

static const struct ratio {
    const char *event, *base, *unit;
    bool is_percent;
} ratios[] = {
#define SHARE(part, whole, text)                                                                   \
    {                                                                                              \
        .event = part, .base = whole, .unit = text, .is_percent = true                             \
    }
    {.event = "instructions", .base = "cycles", .unit = "insn per cycle"},
    SHARE("stalled-cycles-frontend", "cycles", "frontend cycles idle"),
    SHARE("stalled-cycles-backend", "cycles", "backend cycles idle"),
    SHARE("branch-misses", "branches", "of all branches"),
    SHARE("cache-misses", "cache-references", "of all cache refs"),
    SHARE("L1-dcache-load-misses", "L1-dcache-loads", "of all L1-dcache accesses"),
    SHARE("L1-icache-load-misses", "L1-icache-loads", "of all L1-icache accesses"),
    SHARE("LLC-load-misses", "LLC-loads", "of all LL-cache accesses"),
    SHARE("dTLB-load-misses", "dTLB-loads", "of all dTLB cache accesses"),
    SHARE("iTLB-load-misses", "iTLB-loads", "of all iTLB cache accesses"),
};

/* On a hybrid CPU, the top half of the config tells the kind of core. */
static bool counts_generic(const struct perf_event_attr *attr, const char *name)
{
    struct perf_event_attr wanted;
    return generic_event_find(name, &wanted) && attr->type == wanted.type &&
           (uint32_t)attr->config == wanted.config;
}

static bool are_comparable(const struct perf_event_attr *left, const struct perf_event_attr *right)
{
    return left->config >> PERF_PMU_TYPE_SHIFT == right->config >> PERF_PMU_TYPE_SHIFT &&
           left->exclude_user == right->exclude_user &&
           left->exclude_kernel == right->exclude_kernel;
}

static double base_of(const struct count_table *table, const struct perf_event_attr *attr,
                      const char *name)
{
    for (size_t i = 0; i < table->events.count; i++) {
        const struct perf_event_attr *other = &table->list->events.items[i].attr;
        if (are_comparable(attr, other) && counts_generic(other, name))
            return table->events.items[i].value.mean;
    }
    return 0;
}

static double cpu_ns_of(const struct count_table *table)
{
    for (size_t i = 0; i < table->events.count; i++)
        if (attr_is_cpu_clock(&table->list->events.items[i].attr))
            return table->events.items[i].value.mean;
    return 0;
}

static struct metric rate_of(double per_second)
{
    static const char *const units[] = {"/sec", "K/sec", "M/sec", "G/sec"};
    size_t step = 0;
    for (; per_second > 1000 && step + 1 < COUNT_OF(units); step++)
        per_second /= 1000;
    return (struct metric){.unit = units[step], .value = per_second};
}

struct metric count_table_metric(const struct count_table *table, size_t index)
{
    const struct event_spec *event = &table->list->events.items[index];
    double value = table->events.items[index].value.mean;
    if (!table->events.items[index].value.count)
        return (struct metric){0};
    if (attr_is_cpu_clock(&event->attr) && table->elapsed_ns.mean > 0)
        return (struct metric){.unit = "CPUs utilized", .value = value / table->elapsed_ns.mean};
    for (const struct ratio *ratio = ratios; ratio < ratios + COUNT_OF(ratios); ratio++) {
        if (!counts_generic(&event->attr, ratio->event))
            continue;
        double base = base_of(table, &event->attr, ratio->base);
        if (base > 0 && ratio->is_percent)
            return (struct metric){
                .unit = ratio->unit, .value = 100 * value / base, .kind = METRIC_PERCENT};
        if (base > 0)
            return (struct metric){
                .unit = ratio->unit, .value = value / base, .kind = METRIC_RATIO};
    }
    double cpu_ns = cpu_ns_of(table);
    if (cpu_ns <= 0 || event->unit)
        return (struct metric){0};
    if (counts_generic(&event->attr, "cycles"))
        return (struct metric){.unit = "GHz", .value = value / cpu_ns};
    return rate_of(value / cpu_ns * NS_PER_SECOND);
}
