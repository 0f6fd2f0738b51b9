#include "output/diff/wording.h"

#include <math.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/text.h"
#include "model/names/short_name.h"
#include "output/amount.h"

enum { STEADY_ROWS = 5, LAST_STEPS = 4, PYTHON_STEPS = 2 };

/* Three digits and a prefix. A sign, if asked for, stands before all but zero. */
static struct figure amount(double value, const char *unit, bool with_sign)
{
    static const char *const times[] = {" ns", " us", " ms", " s"};
    static const char *const counts[] = {"", " k", " M", " G", " T", " P"};
    bool is_time = text_equals(unit, "ns");
    bool is_share = text_equals(unit, "percent");
    size_t steps = is_share ? 1 : is_time ? COUNT_OF(times) : COUNT_OF(counts);
    struct scaled_amount scaled = scale_amount(fabs(value), steps);
    size_t step = scaled.step;
    double size = scaled.size;
    bool is_whole = !step && !is_share && size == round(size);
    int decimals = is_whole ? 0 : scaled.decimals;
    if (!is_share && size && size < 0.1)
        decimals = MIN(2 - (int)floor(log10(size)), 12);
    const char *sign = value < 0 ? "-" : with_sign && value ? "+" : "";
    const char *suffix = !size ? "" : is_share ? "%" : is_time ? times[step] : counts[step];
    struct figure figure = {0};
    snprintf(figure.text, sizeof figure.text, "%s%.*f%s", sign, size ? decimals : 0, size, suffix);
    return figure;
}

/* The side of the interval that faces zero, which decides whether the change is significant. */
static struct figure margin_of(const struct change *change, const char *unit)
{
    double margin = change->delta < 0 ? change->high - change->delta : change->delta - change->low;
    return isinf(margin) ? (struct figure){.text = "?"} : amount(margin, unit, false);
}

static int trend_of(const struct change *change)
{
    return change->significant ? COMPARE(change->delta, 0) : 0;
}

static void add_figure(struct figures *figures, int trend, const char *format, ...) PRINTF_LIKE(3);

static void add_figure(struct figures *figures, int trend, const char *format, ...)
{
    struct figure *figure = &figures->cells[figures->count++];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(figure->text, sizeof figure->text, format, arguments);
    va_end(arguments);
    figure->trend = trend;
}

static void add_change(struct figures *figures, const struct change *change, const char *unit)
{
    const char *doubt = change->significant || !change->delta ? "" : "~";
    add_figure(figures, trend_of(change), "%s%s", doubt, amount(change->delta, unit, true).text);
    add_figure(figures, 0, "%s", margin_of(change, unit).text);
}

static void add_old_and_new(struct figures *figures, const struct comparison_row *row,
                            enum measure measure, const char *unit, bool in_one_cell)
{
    const struct change *change = &row->changes[measure];
    struct figure old = amount(change->old, unit, false);
    struct figure new = amount(change->new, unit, false);
    const char *before = row->appears[SIDE_OLD] ? old.text : "new";
    const char *after = row->appears[SIDE_NEW] ? new.text : "gone";
    if (in_one_cell) {
        add_figure(figures, trend_of(change), "%s %s %s", before, change->significant ? "->" : "~",
                   after);
    } else {
        add_figure(figures, 0, "%s", before);
        add_figure(figures, 0, "%s", after);
    }
}

/* Of a significant change, the part that is beyond doubt. */
static double least_change(const struct change *change)
{
    return change->low > 0 ? change->low : change->high;
}

/* For a percentile these are the edges of its bucket. */
static struct figure range(double least, double most)
{
    struct figure figure = {0};
    snprintf(figure.text, sizeof figure.text, "%.0f-%.0f", least / 1000, most / 1000);
    return figure;
}

static struct figures bounded_figures(const struct comparison_row *row)
{
    struct figures figures = {0};
    const struct change *self = &row->changes[MEASURE_SELF];
    add_figure(&figures, trend_of(self), "%s",
               self->significant ? amount(least_change(self), "ns", true).text : "~");
    add_old_and_new(&figures, row, MEASURE_CALLS, "calls", true);
    for (enum measure at = MEASURE_EXCLUSIVE_P50; at <= MEASURE_EXCLUSIVE_P99; at++) {
        const struct change *change = &row->changes[at];
        add_figure(&figures, trend_of(change), "%s %s %s",
                   row->appears[SIDE_OLD] ? range(change->old, change->old_at_most).text : "new",
                   change->significant ? "->" : "~",
                   row->appears[SIDE_NEW] ? range(change->new, change->new_at_most).text : "gone");
    }
    return figures;
}

struct figures diff_figures(const struct comparison *comparison, const struct comparison_row *row)
{
    if (comparison->has_only_bounds)
        return bounded_figures(row);
    struct figures figures = {0};
    add_change(&figures, &row->changes[MEASURE_SELF], comparison->unit);
    if (comparison->measures == MEASURE_COUNT) {
        add_old_and_new(&figures, row, MEASURE_CALLS, "calls", true);
        add_old_and_new(&figures, row, MEASURE_EXCLUSIVE_P50, "ns", true);
        add_old_and_new(&figures, row, MEASURE_EXCLUSIVE_P99, "ns", true);
        return figures;
    }
    add_old_and_new(&figures, row, MEASURE_SELF, comparison->unit, false);
    if (comparison->has_children)
        add_change(&figures, &row->changes[MEASURE_CHILDREN], comparison->unit);
    return figures;
}

struct figures diff_headings(const struct comparison *comparison)
{
    if (comparison->has_only_bounds)
        return (struct figures){.cells = {{.text = "Exclusive, at least"},
                                          {.text = "Calls"},
                                          {.text = "p50 (us)"},
                                          {.text = "p99 (us)"}},
                                .count = 4};
    if (comparison->measures == MEASURE_COUNT)
        return (struct figures){.cells = {{.text = "Exclusive"},
                                          {.text = "+/-"},
                                          {.text = "Calls"},
                                          {.text = "p50"},
                                          {.text = "p99"}},
                                .count = 5};
    return (struct figures){.cells = {{.text = "Self"},
                                      {.text = "+/-"},
                                      {.text = "Old"},
                                      {.text = "New"},
                                      {.text = "Children"},
                                      {.text = "+/-"}},
                            .count = comparison->has_children ? 6 : 4};
}

const char *diff_name_heading(const struct comparison *comparison)
{
    static const char *const headings[] = {
        [BY_SYMBOL] = "Function", [BY_CLASS] = "Class or function", [BY_DSO] = "Library",
        [BY_FILE] = "File",       [BY_CALLER] = "Python caller",    [BY_PACKAGE] = "Package",
    };
    return headings[comparison->options.by];
}

bool diff_shows_libraries(const struct comparison *comparison)
{
    vec_for_each (row, &comparison->rows)
        if (comparison->options.by != BY_PACKAGE && group_library(&row->group) &&
            group_library(&row->group) != row->group.symbol)
            return true;
    return false;
}

const char *diff_group_name(struct buffer *scratch, const struct comparison *comparison,
                            const struct group *group, bool shorten)
{
    struct function function = {.name = group->symbol, .layer = group->layer};
    return function_display_name(scratch, comparison->code, &function, shorten);
}

static const struct change *self_of(const void *row)
{
    return &(*(const struct comparison_row *const *)row)->changes[MEASURE_SELF];
}

/* Clear changes in Self come first, and then the callers that they show in. */
static int compare_changed(const void *left, const void *right)
{
    const struct change *first = self_of(left);
    const struct change *second = self_of(right);
    if (first->significant != second->significant)
        return COMPARE(second->significant, first->significant);
    size_t measure = first->significant ? MEASURE_SELF : MEASURE_CHILDREN;
    int order = COMPARE(fabs(second[measure].delta), fabs(first[measure].delta));
    return order ? order : COMPARE(*(const void *const *)left, *(const void *const *)right);
}

static int compare_steady(const void *left, const void *right)
{
    return COMPARE(self_of(right)->old + self_of(right)->new,
                   self_of(left)->old + self_of(left)->new);
}

void row_list_init(struct row_list *list, const struct comparison *comparison,
                   const struct diff_style *style)
{
    *list = (struct row_list){.lacks_error = comparison_lacks_error(comparison)};
    double large = (comparison->total.old + comparison->total.new) / 50;
    vec_for_each (row, &comparison->rows) {
        const struct change *self = &row->changes[MEASURE_SELF];
        if (row->only_passes_on && !style->all)
            list->passing++;
        else if (row->significant || style->all)
            vec_push(&list->changed, row);
        else if (list->lacks_error ? self->delta != 0 : self->old + self->new >= large)
            vec_push(&list->steady, row);
    }
    if (!style->all)
        vec_sort(&list->changed, compare_changed);
    if (!list->lacks_error)
        vec_sort(&list->steady, compare_steady);
    size_t most_steady = list->lacks_error ? (style->top ?: SIZE_MAX) : STEADY_ROWS;
    list->steady.count = MIN(list->steady.count, most_steady);
    list->folded =
        comparison->rows.count - list->changed.count - list->steady.count - list->passing;
    if (style->top && list->changed.count > style->top)
        list->left_out = list->changed.count - style->top;
    list->changed.count -= list->left_out;
}

void row_list_deinit(struct row_list *list)
{
    vec_deinit(&list->changed);
    vec_deinit(&list->steady);
}

/* Folded stacks call their weights samples, whatever they are. */
static bool has_bare_weights(const struct comparison *comparison)
{
    return comparison->matching.set->runs.items[0].sample_weight != 1 &&
           text_equals(comparison->unit, "samples");
}

static void say_bounds(struct buffer *out, const struct change *total)
{
    buffer_printf(
        out, "Total: between %s and %s -> between %s and %s", amount(total->old, "ns", false).text,
        amount(total->old_at_most, "ns", false).text, amount(total->new, "ns", false).text,
        amount(total->new_at_most, "ns", false).text);
    if (total->significant)
        buffer_printf(out, ", at least %s", amount(least_change(total), "ns", true).text);
    else
        buffer_add_string(out, ", no certain change");
}

void diff_say_total(struct buffer *out, const struct comparison *comparison)
{
    const struct change *total = &comparison->total;
    const char *unit = comparison->unit;
    if (comparison->has_only_bounds) {
        say_bounds(out, total);
        return;
    }
    if (comparison->options.relative) {
        buffer_add_string(out, comparison->forced_relative
                                   ? "An input has no event count, so shares of the total are "
                                     "compared, not amounts."
                                   : "Shares of the total are compared, not amounts.");
        return;
    }
    buffer_printf(out, "Total%s: %s -> %s", comparison->options.work[0] ? " per unit of work" : "",
                  amount(total->old, unit, false).text, amount(total->new, unit, false).text);
    if (!text_equals(unit, "ns") && !has_bare_weights(comparison))
        buffer_printf(out, " %s", unit);
    buffer_printf(out, ", %s +/- %s", amount(total->delta, unit, true).text,
                  margin_of(total, unit).text);
    if (total->old)
        buffer_printf(out, " (%+.1f%%)", 100 * total->delta / total->old);
    if (comparison_lacks_error(comparison))
        buffer_add_string(out, ", sampling error unknown");
    else if (!total->significant)
        buffer_add_string(out, ", within noise");
}

void diff_say_elapsed(struct buffer *out, const struct comparison *comparison)
{
    const struct change *elapsed = &comparison->elapsed;
    double size = fabs(elapsed->delta);
    bool is_large = elapsed->significant ? size > elapsed->old / 10
                                         : size > fmax(fmin(elapsed->old, elapsed->new) / 2, 20e6);
    if (!is_large || comparison->total_kind == TOTAL_OF_ELAPSED_TIME)
        return;
    buffer_printf(out, "Elapsed time: %s -> %s (%+.1f%%)%s. Only --wall compares and gates on it.",
                  amount(elapsed->old, "ns", false).text, amount(elapsed->new, "ns", false).text,
                  100 * elapsed->delta / elapsed->old,
                  elapsed->significant ? "" : ", not confirmed by so few runs");
}

void diff_say_method(struct buffer *out, const struct comparison *comparison)
{
    unsigned old = comparison->facts[SIDE_OLD].runs;
    unsigned new = comparison->facts[SIDE_NEW].runs;
    if (comparison_lacks_error(comparison))
        buffer_add_string(out, "The weights are not sample counts, so the sampling error is "
                               "unknown; compare the recordings, or several runs a side.");
    else if (old == 1 && new == 1)
        buffer_add_string(out, "One run a side: intervals cover sampling error only, not the "
                               "variation between runs.");
    else
        buffer_printf(out,
                      "Means of %u old and %u new runs: intervals come from the variation "
                      "between runs.",
                      old, new);
    if (comparison->total_kind == TOTAL_OF_ELAPSED_TIME)
        buffer_add_string(out, " The total is the elapsed time; the rows add up all threads.");
    if (comparison->has_only_bounds)
        buffer_add_string(out, " Histograms give only bounds, and can hide a doubling; compare "
                               "results of cpudist --json for more.");
    if (comparison->guessed_samples)
        buffer_add_string(out, " An input has no sample count; its smallest row is taken for one "
                               "sample.");
    if (comparison->empty_runs)
        buffer_printf(out, " %u of the %u runs had no samples to compare, and counted as 0.",
                      comparison->empty_runs, old + new);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        if (!cpu_time_may_mislead(&comparison->cpu_times[side]))
            continue;
        buffer_printf(out, " The %s side has ", side == SIDE_OLD ? "old" : "new");
        cpu_time_describe(out, &comparison->cpu_times[side]);
        if (!cpu_time_is_undersampled(&comparison->cpu_times[side]))
            buffer_add_char(out, '.');
        else if (comparison->total_kind == TOTAL_OF_SAMPLES)
            buffer_add_string(out, ", so its total is too low.");
        else
            buffer_add_string(out, "; the total includes it, but no function's row does.");
    }
}

void diff_say_omitted(struct buffer *out, const struct row_list *list)
{
    if (list->left_out)
        buffer_printf(out, "%zu smaller change%s left out. ", list->left_out,
                      list->left_out == 1 ? " is" : "s are");
    if (list->passing)
        buffer_printf(out, "%zu %s a change on. ", list->passing,
                      list->passing == 1 ? "caller only passes" : "callers only pass");
    if (list->folded)
        buffer_printf(out, "%zu row%s %s. ", list->folded, list->folded == 1 ? " is" : "s are",
                      list->lacks_error ? "unchanged or smaller" : "within noise");
    if (list->left_out || list->passing || list->folded)
        buffer_add_string(out, "--all lists every row.");
}

static void say_part(struct buffer *out, const struct comparison *comparison, double part)
{
    const struct explanation *explanation = &comparison->explanation;
    struct figure figure = amount(part, comparison->unit, true);
    if (comparison->has_only_bounds)
        buffer_printf(out, "The largest %s", part > 0 ? "rise" : "fall");
    else if (explanation->is_of_total)
        buffer_printf(out, "%.0f%% of the change (%s)", 100 * part / explanation->amount,
                      figure.text);
    else
        buffer_printf(out, "The largest %s (%s)", part > 0 ? "rise" : "fall", figure.text);
}

void diff_say_path(struct buffer *out, const struct comparison *comparison)
{
    say_part(out, comparison, comparison->explanation.path_amount);
    buffer_add_string(out, " is on this call path:");
}

void diff_say_culprit(struct buffer *out, const struct comparison *comparison)
{
    const struct explanation *explanation = &comparison->explanation;
    say_part(out, comparison, explanation->culprit_amount);
    bool is_function = explanation->culprit.layer != LAYER_MARKER &&
                       (explanation->is_of_total || comparison->options.by <= BY_CLASS);
    buffer_add_string(out, explanation->culprit.is_class ? " is in the members of"
                           : is_function                 ? " is in the own code of"
                                                         : " is in");
}

static void add_culprit(struct buffer *out, const struct comparison *comparison, bool short_names)
{
    SCOPED(buffer_deinit) struct buffer scratch = {0};
    diff_say_culprit(out, comparison);
    buffer_printf(
        out, " %s",
        diff_group_name(&scratch, comparison, &comparison->explanation.culprit, short_names));
}

void diff_say_headline(struct buffer *out, const struct comparison *comparison, bool short_names)
{
    diff_say_total(out, comparison);
    if (comparison->measures == MEASURE_COUNT && comparison->explanation.culprit_amount) {
        buffer_add_string(out, comparison->options.relative ? " " : ". ");
        add_culprit(out, comparison, short_names);
    }
    if (*comparison->event && !has_bare_weights(comparison))
        buffer_printf(out, "  [%s]", comparison->event);
}

void diff_name_culprit(struct buffer *out, const struct comparison *comparison, bool short_names)
{
    if (comparison->measures != MEASURE_COUNT && comparison->explanation.culprit_amount)
        add_culprit(out, comparison, short_names);
}

const char *diff_no_change(const struct comparison *comparison)
{
    return comparison_lacks_error(comparison) ? "No change can be told from noise."
                                              : "No row changed by more than noise.";
}

const char *diff_steady_heading(const struct comparison *comparison)
{
    return comparison_lacks_error(comparison) ? "The largest changes, which may be noise (~):"
                                              : "The largest costs within noise (~):";
}

/* The frames of the C library, the interpreter or a test runner that lead up to the program. */
static bool is_start_up(const struct comparison *comparison, const struct group *group,
                        bool leads_to_python)
{
    static const char *const runners[] = {"_pytest/", "pytest/", "pluggy/", "unittest/",
                                          "runpy.py"};
    static const char *const starters[] = {"__libc_start_", "start_thread",
                                           "clone3",        "__clone",
                                           "std::rt::",     "std::sys::backtrace::__rust_begin_"};
    if (group->layer == LAYER_PYTHON)
        return text_starts_with_any(catalog_text(comparison->code, group_library(group)), runners,
                                    COUNT_OF(runners));
    const char *name = catalog_text(comparison->code, group->symbol);
    return leads_to_python || text_equals(name, "_start") ||
           text_starts_with_any(name, starters, COUNT_OF(starters));
}

static bool is_telling(const struct explanation *explanation, size_t step, size_t later_python)
{
    const struct group *path = explanation->path.items;
    size_t end = explanation->path.count;
    if (step + LAST_STEPS >= end || end <= LAST_STEPS + PYTHON_STEPS)
        return true;
    if (path[step].layer == LAYER_PYTHON)
        return later_python < PYTHON_STEPS;
    /* What Python called says more than the library's inner workings do. */
    bool follows_python = step && path[step - 1].layer == LAYER_PYTHON;
    bool leaves_library = group_library(&path[step]) != group_library(&path[step + 1]);
    return !later_python && (follows_python || (leaves_library && step + 12 >= end));
}

void diff_choose_steps(const struct comparison *comparison, step_vec *steps)
{
    const struct explanation *explanation = &comparison->explanation;
    size_t later_python = 0;
    bool leads_to_test = false;
    for (size_t step = explanation->path.count; step--;) {
        const struct group *group = &explanation->path.items[step];
        leads_to_test |=
            text_equals(catalog_text(comparison->code, group->symbol), "pytest_pyfunc_call");
        bool is_shown = !leads_to_test && !is_start_up(comparison, group, later_python) &&
                        is_telling(explanation, step, later_python);
        if (!is_shown && !steps->count)
            return;
        if (is_shown || *steps->items) {
            vec_splice(steps, 0, 0, 1);
            *steps->items = is_shown ? group : NULL;
        }
        later_python += group->layer == LAYER_PYTHON;
    }
}
