/* A comparison for a pull request or a CI summary. */
#include "base/alloc.h"
#include "base/escape.h"
#include "output/diff/wording.h"

static void add_name(struct buffer *out, const struct comparison *comparison,
                     const struct diff_style *style, const struct group *group, bool in_table)
{
    SCOPED(buffer_deinit) struct buffer scratch = {0};
    escape_markdown_code(out, diff_group_name(&scratch, comparison, group, style->short_names),
                         in_table);
}

static void write_summary(struct buffer *out, const struct comparison *comparison,
                          const struct diff_style *style)
{
    const struct explanation *explanation = &comparison->explanation;
    buffer_add_string(out, "**");
    diff_say_total(out, comparison);
    buffer_add_string(out, "** ");
    escape_markdown_code(out, comparison->event, false);
    buffer_add_string(out, "\n\n");
    size_t before = out->size;
    diff_say_elapsed(out, comparison);
    buffer_add_string(out, out->size > before ? "\n\n" : "");
    SCOPED(vec_deinit) step_vec steps = {0};
    diff_choose_steps(comparison, &steps);
    if (steps.count)
        diff_say_path(out, comparison);
    vec_for_each (step, &steps) {
        buffer_printf(out, "%s%s", step == steps.items ? " " : " \xe2\x86\x92 ",
                      *step ? "" : "...");
        if (*step)
            add_name(out, comparison, style, *step, false);
    }
    buffer_add_string(out, steps.count ? "\n\n" : "");
    if (explanation->culprit_amount) {
        diff_say_culprit(out, comparison);
        buffer_add_char(out, ' ');
        add_name(out, comparison, style, &explanation->culprit, false);
        buffer_add_string(out, ".\n\n");
    }
}

static void write_row(struct buffer *out, const struct comparison *comparison,
                      const struct diff_style *style, const struct comparison_row *row,
                      bool with_libraries)
{
    struct figures figures = diff_figures(comparison, row);
    for (const struct figure *cell = figures.cells; cell < figures.cells + figures.count; cell++)
        buffer_printf(out, cell->trend ? "| **%s** " : "| %s ", cell->text);
    if (with_libraries) {
        buffer_add_string(out, "| ");
        escape_markdown_code(out, catalog_text(comparison->code, group_library(&row->group)), true);
        buffer_add_char(out, ' ');
    }
    buffer_add_string(out, "| ");
    add_name(out, comparison, style, &row->group, true);
    buffer_add_string(out, " |\n");
}

static void write_table(struct buffer *out, const struct comparison *comparison,
                        const struct diff_style *style, const row_vec *rows)
{
    bool with_libraries = diff_shows_libraries(comparison);
    struct figures headings = diff_headings(comparison);
    for (size_t i = 0; i < headings.count; i++)
        buffer_printf(out, "| %s ", headings.cells[i].text);
    buffer_printf(out, "%s| %s |\n", with_libraries ? "| Library " : "",
                  diff_name_heading(comparison));
    for (size_t i = 0; i < headings.count; i++)
        buffer_add_string(out, "|--:");
    buffer_printf(out, "%s|---|\n", with_libraries ? "|---" : "");
    vec_for_each (row, rows)
        write_row(out, comparison, style, *row, with_libraries);
}

void diff_write_markdown(struct buffer *out, const struct comparison *comparison,
                         const struct diff_style *style)
{
    SCOPED(row_list_deinit) struct row_list list;
    row_list_init(&list, comparison, style);
    write_summary(out, comparison, style);
    if (list.changed.count)
        write_table(out, comparison, style, &list.changed);
    else
        buffer_printf(out, "%s\n", diff_no_change(comparison));
    if (list.steady.count) {
        buffer_printf(out, "\n%s\n\n", diff_steady_heading(comparison));
        write_table(out, comparison, style, &list.steady);
    }
    buffer_add_char(out, '\n');
    diff_say_method(out, comparison);
    buffer_add_string(out, list.left_out || list.passing || list.folded ? " " : "");
    diff_say_omitted(out, &list);
    buffer_add_char(out, '\n');
}
